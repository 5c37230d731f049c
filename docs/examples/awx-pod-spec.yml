---
# The pod specification of an AWX container group whose jobs keep their reports. AWX fills in the job's image.
apiVersion: v1
kind: Pod
metadata:
  namespace: awx
spec:
  automountServiceAccountToken: false
  containers:
    - name: worker
      args: [ansible-runner, worker, --private-data-dir=/runner]
      volumeMounts:
        - name: reports
          mountPath: /var/lib/gpufabric-reports
  volumes:
    - name: reports
      persistentVolumeClaim:
        claimName: gpufabric-reports
