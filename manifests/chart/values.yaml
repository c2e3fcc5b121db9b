# Berth's image. Required: none is published, so build one with `make push`.
image: ""
imagePullPolicy: IfNotPresent
imagePullSecrets: []

# The values of spec.schedulerName that this scheduler serves.
schedulerNames: [berth]

# One replica acts; the others keep a warm cache.
replicas: 2

# The text of queues.yaml: --set-file queues=queues.yaml. Leave it empty to
# manage the ConfigMap berth-queues yourself.
queues: ""

# Lets Berth annotate reserved nodes so that autoscalers keep them. This also
# grants the right to patch nodes.
markReservedNodes: false

# The pods of DaemonSets are in no queue. List namespaces here to allow that in
# those alone. Empty means every namespace.
daemonSetNamespaces: []

# Infers a pod's gang from its workload, unless the label berth.dev/infer-gang
# on the pod, the workload or the namespace says otherwise.
inferGangs: false

# Further kinds of workload to infer gangs from. docs/workloads.md has the fields.
workloadKinds: []

# Further flags of `berth serve`, such as --placeholder-pods-after=never.
extraArgs: []

resources:
  requests: {cpu: 100m, memory: 256Mi}

kubeScheduler:
  # Empty means the official image of the cluster's own version.
  image: ""
  # Repeat the cluster's feature gates here: --feature-gates=GenericWorkload=true.
  extraArgs: []
  resources:
    requests: {cpu: 100m, memory: 256Mi}

nodeSelector: {}
tolerations: []

# Keeps everyone but Berth from writing the annotations that Berth relies on.
admissionPolicy:
  enabled: true

# Gives Berth's requests the API priority of the cluster's own kube-scheduler.
flowSchemas:
  enabled: true

# Parks a deep backlog behind scheduling gates, and sets spec.schedulerName in
# namespaces labelled berth.dev/schedule=true. Needs cert-manager.
webhook:
  enabled: false

# The webhook gates every pod until it has quota, so that a queue's maximum caps
# what an autoscaler adds. It costs one more write for each pod.
gateAllPods: false

# Berth runs as a static pod beside the cluster's own kube-scheduler. The chart
# then installs no Deployment, and grants Berth's rights to the user system:berth.
staticPod: false
