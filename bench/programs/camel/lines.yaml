- from:
    uri: "{{source}}{{consumer}}"
    steps:
      - setBody: {simple: "{{event}}"}
      - to: "bean:output?method=println(String.class)"
