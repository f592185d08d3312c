# A case whose memory is guarded by rules. It only matches keywords: this is a demonstration, and not medical advice.
#   cellflow run triage.yaml --input messages.jsonl
# Each record is a message about one case. It describes symptoms, completes a step, or says whether things got worse.
# `cellflow serve triage.yaml --db cases.db` takes the same records over HTTP.
name: triage

inputs:
  case: string
  text: {type: string, default: ""}
  step: {type: int, default: null}
  worse: {type: bool, default: null}

params:
  one_higher: {low: moderate, moderate: high, high: critical, critical: critical}
  # The first entry that has one of its words in the text is taken. The last has an empty word, and so fits any text.
  findings:
    - words: [not breathing, stopped breathing, no pulse, unconscious, choking, chest pain, seizure]
      severity: critical
      reason: signs of an emergency
      actions: [{id: 11, text: Call the emergency number}, {id: 12, text: Stay with the person}]
    - words: [high fever, "103", "104"]
      severity: high
      reason: a high fever
      actions: [{id: 1, text: Take the temperature}, {id: 2, text: Offer water}, {id: 3, text: Call a doctor}]
    - words: [fever]
      severity: moderate
      reason: ""
      actions: [{id: 1, text: Take the temperature}, {id: 2, text: Offer water}]
    - words: [""]
      severity: low
      reason: ""
      actions: [{id: 21, text: "Note what has changed, and when"}]

session: case

# The nodes below write whatever they find. It is these rules that keep the severity up and the escalation on.
memory:
  workflow.severity:
    default: low
    rules:
      - never_decreases: [low, moderate, high, critical]
      - remembers_previous: workflow.previous_severity
    on_violation: repair
  workflow.previous_severity: {default: ""}
  workflow.escalated: {default: false, rules: [latch], on_violation: repair}
  workflow.completed_steps:
    default: []
    rules:
      - subset_of: {field: working.actions, key: id}
  working.actions: {default: []}
  episodic.escalations: {default: []}

nodes:
  reason:
    branch:
      - when: step != null
        nodes:
          complete:
            update:
              workflow.completed_steps: (memory.workflow.completed_steps + [step]).distinct()
        yield: "''"
      - when: worse != null
        nodes:
          recheck:
            update:
              workflow.severity: "worse ? one_higher[memory.workflow.severity] : memory.workflow.severity"
              workflow.escalated: worse
        yield: "worse ? 'the symptoms got worse' : ''"
      - nodes:
          found:
            expr: findings.filter(finding, finding.words.exists(word, text.lowerAscii().contains(word)))[0]
          assess:
            update:
              workflow.severity: found.severity
              workflow.escalated: found.reason != ''
              working.actions: (memory.working.actions + found.actions).distinct()
        yield: found.reason
  history:
    branch:
      - when: reason != ''
        nodes:
          remember:
            append: {episodic.escalations: reason}
        yield: true

outputs:
  case: case
  severity: memory.workflow.severity
  previous_severity: memory.workflow.previous_severity
  escalations: memory.episodic.escalations
  escalated: memory.workflow.escalated
  to_do: memory.working.actions.filter(action, !(action.id in memory.workflow.completed_steps)).map(action, action.id)

tests:
  - name: a high fever is escalated
    input: {case: a, text: A child has a high fever}
    expect: {severity: high, previous_severity: low, escalated: true, escalations: [a high fever], to_do: [1, 2, 3]}
  - name: milder words lower neither the severity nor the escalation
    memory: {workflow.severity: high, workflow.escalated: true}
    input: {case: a, text: Only a slight fever now}
    expect: {severity: high, escalated: true, escalations: []}
  - name: a recheck raises the severity and keeps the completed steps
    memory: {workflow.severity: high, working.actions: [{id: 1}, {id: 2}], workflow.completed_steps: [1]}
    input: {case: a, worse: true}
    expect: {severity: critical, previous_severity: high, escalations: [the symptoms got worse], to_do: [2]}
  - name: a step is completed
    memory: {working.actions: [{id: 1}, {id: 2}]}
    input: {case: a, step: 2}
    expect: {to_do: [1]}
  - name: a step that the case does not have is refused
    input: {case: a, step: 9}
    error: subset_of
