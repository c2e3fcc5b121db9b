# The teams of this cluster.
partitions:
  - name: default
    nodesortpolicy: {type: binpacking}
    preemption: {enabled: false}
    placementrules:
      - name: provided
      - name: tag
        value: namespace
        create: true
        parent: {name: fixed, value: tenants}
    queues:
      - name: root
        queues:
          - name: 2024
            submitacl: " lab"
            maxapplications: 3
            properties: {application.sort.policy: fair, preemption.delay: 45s}
            resources: &sizes
              guaranteed: {vcore: 500m}
              max: {vcore: 10, memory: 1.5Gi, nvidia.com/gpu: 0}
          - name: no
            submitacl: "*"
            resources: *sizes
            limits:
              - users: [alice]
                maxresources: {vcore: 2}
          - name: web # closing down
            properties:
              berth.dev/state: draining
            submitacl: "*"
          - name: tenants
            parent: true
            submitacl: "*"
            childtemplate:
              resources:
                max: {cpu: 4}
