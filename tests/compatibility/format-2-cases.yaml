# An unfinished batch of this is in format-2.db, with sessions, a sleep, and pauses with and without an answer.
# It is never changed.
name: cases
inputs: {who: string, amount: int}
session: who
memory:
  workflow.spent: {default: 0, rules: [never_decreases]}
  episodic.amounts: {default: []}
nodes:
  noted:
    exec: [sh, -c, 'echo "noted $0" >> ran', "${amount}"]
  approved:
    branch:
      - when: amount >= 100
        nodes:
          ask: {pause: amount, type: bool, timeout: 36500d, fallback: false}
        yield: ask
      - when: amount >= 50
        nodes:
          wait: {sleep: 3d}
        yield: true
      - yield: true
    after: [noted]
  spend:
    update: {workflow.spent: "memory.workflow.spent + (approved ? amount : 0)"}
    append: {episodic.amounts: amount}
outputs: {who: who, spent: memory.workflow.spent}
