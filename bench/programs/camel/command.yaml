- from:
    uri: "{{source}}{{consumer}}"
    steps:
      - setBody: {constant: ""}
      - to: "exec:{{program}}?args=RAW({{arguments}})"
      - convertBodyTo: {type: String}
      - to: "bean:output?method=println(String.class)"
