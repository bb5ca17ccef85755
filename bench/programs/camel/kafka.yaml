- from:
    uri: "{{source}}{{consumer}}"
    steps:
      - setBody: {simple: "{{event}}"}
      - setHeader: {name: CamelKafkaKey, simple: "${file:onlyname}"}
      - to: "kafka:{{topic}}?brokers={{brokers}}&{{producer}}"
