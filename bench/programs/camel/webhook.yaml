- from:
    uri: "{{source}}{{consumer}}"
    steps:
      - threads: {poolSize: 8, maxPoolSize: 8, disabled: "{{one-thread}}"}
      - setBody: {simple: "{{event}}"}
      - removeHeaders: {pattern: "*"}
      - setHeader: {name: Content-Type, constant: application/json}
      - to: "{{url}}?httpMethod=POST"
