partitions:
  - name: default
    queues:
      - name: root
        submitacl: "*"
        queues:
          - name: vision
            resources:
              guaranteed: {nvidia.com/gpu: 24}
              max: {nvidia.com/gpu: 48}
          - name: speech
            resources:
              guaranteed: {nvidia.com/gpu: 24}
          - name: search
            resources:
              guaranteed: {nvidia.com/gpu: 16}
