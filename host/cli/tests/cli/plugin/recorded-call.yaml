apiVersion: tranche.dev/v1alpha1
kind: PluginCall
metadata:
  annotations:
    tranche.dev/expires: "2027-01-08T02:06:24Z"
  creationTimestamp: "2027-01-01T02:06:24Z"
  generateName: replayed-
  generation: 1
  labels:
    tranche.dev/fault: b07a49724609
    tranche.dev/plugin: replayed
    tranche.dev/rollout: replayed
    tranche.dev/rollout-namespace: replayed
  name: replayed-kw7k2
  resourceVersion: "338"
  uid: f309f621-07bc-4e75-806a-e6b07d0e8df2
spec:
  clusters:
  - replayed-1
  data: H4sIAAAAAAAA/41VyW7kNhD9FaHObJtaetNxnJkJkhgJMkYOY/SBIksSMRSlkJTtnob+fVCUenGABLlxLb56r17xBHXvOhGgTBnIvht6izZAeQIrOoQSOu0rbMULAoMXdF73Fkrgd+kdBwZKN+gDlOBbka035a7g6UZlvBBbsVuveZpKuanSvNqh2qp8L6psX2y363W9ljJP622Noq4qta8KVe/2HCYGwvpXdARhHnkon08gzegDLYPDwYgjqlUKDBwKHxGFFpPBjI22icMwOosqETZB53pXJmueJ3RCtsI2mEhh0CrhEu0T1b/aOTelJaUSr8B0mBgE3aH6fQxQ1sJ4ZCBp/HxgoO1AwxPMb97AAga2f4USMp5tVzxd8fSJZyXflFlxl/J8l2frjH8FBn+P6EPk8wSNCAjl8znNVZyzf8/7Gx6hhE1RpxlP61Uh82JVrFW12m3rbLWv+WZXY5YVqO7P9y6DVXr//hnwIT5vR2MY9GOQfbdMpwPx0DhhgyecbQhD1GMpjzOTwGB0Bsp4wJf39w6VkAHVnbYvwmiipcPQ9orkhM8fn+DAQDpUaIMWJgYPx4Fi/oxCIUX0KB1eitEPQtL2OTIRPYO4rExTlM3oTs9wScBHbYz2UOacc04out4dH/UHKDdFzHYYw680Lfh+s3Dx4RjQQ5mtN+QKK0fn0IYHYQhoQWUXxaMjFJOYPcYYKc+KiZCHoG0TMZC5/qErqH6hChgEfKMTnz8+XevyvnaI39GTH5Q7/jnaawk2I0XtMAglgrix6m0FvuPrsjxq9T+rJlrL96OT+NfF9XmeA4MGLToxF27KwIgKo3zRurYPcWtZqLUVRn+fTQxO2Lt+QOtbXYc73d9Lg8KOw+pyDEg+P6CktNCKyiCUwY2U98zgHOhqhQODTljRoPqjN1pqku0ZBiMCNTbadtih0hHVl+BEwOYYCRRvD2dl5TGmQtXSk62zgk8MBocPQrbaNhfyKyG/jcMyJahBhNEvVqEbfePQR9l9EI5qcoE/iNHTbAn0zmSM8FpL2ym1lk9GN22Aks8t2SCZk9+2I86gFtrQDc6gcv03tPNQBNleR8RGuox/QqGMtpc31WX+rlVt5lb1lUqPHiTGT3OE37Cm9pcW+X7PdvtNutkWO34gGlCo4xdtqeBO03STEDXLq3QnEMZcSIhVOh85VxGN6360aonzovE1Lk+zy6K+J8C3uZPPf8Pixmt/otpRQ6/pJ4ObFjV3oNlsQJqEFkq4mI1BG1vPgqPqFTVZIBzR4bcPnJVf8/z22jO1i4A2rAzaJrTAINvCgT2Dmp3/yWmW8DT5RdiEaE/Of0Py+fEJDtdn/+u7IkTd0tayLJ9IAiS2Z2XnrUWtwzT9AGGU3cPlBwAA
  digest: sha256:84016d204a7a855011cc6b13b8ed7d39ab2947755f5cc31f7feafbbd9b4df890
  format: 1
  message: 'the plugin returned an error: 503 the change calendar is down'
  plugin: replayed
  point: cluster-gate
  rollout: replayed/replayed
  time: "2027-01-01T02:06:24.103832520Z"
  verdict: error
