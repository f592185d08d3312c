# Labels each title through a service that speaks OpenAI's chat API. mock_service.py stands in for one on this machine.
#   python3 mock_service.py &
#   export API_TOKEN=the-mock-token
#   cellflow run labels.yaml --input titles.csv --db runs.db
# Run it again, and every answer comes from the cache. For a real service, add --param base=https://... --param model=...
name: labels
inputs:
  title: string
params:
  base: http://127.0.0.1:8000
  model: small
  prompt: Name the genre of this book in one word.
secrets:
  token: API_TOKEN
rate_limits:
  api:
    requests: 500/m
    tokens: 200000/m
nodes:
  genre:
    http: "${base}/v1/chat/completions"
    headers:
      Authorization: "Bearer ${token}"
    json:
      model: model
      messages: "[{'role': 'system', 'content': prompt}, {'role': 'user', 'content': title}]"
    yield: response.choices[0].message.content
    usage:
      model: response.model
      prompt_tokens: response.usage.prompt_tokens
      completion_tokens: response.usage.completion_tokens
      cost: response.usage.total_tokens * 0.000002
    rate_limit: api
    concurrency: 32
    retry: 5
    cache: true
outputs:
  title: title
  genre: genre
tests:
  - name: the answer is the genre
    input: {title: Dune}
    mocks: {genre: science fiction}
    expect: {title: Dune, genre: science fiction}
  - name: a refusal fails the record
    input: {title: Dune}
    mocks: {genre: {$error: status 401}}
    error: status 401
