apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - deployment.yaml
  - service.yaml
  - disruption-budget.yaml
  - autoscaler.yaml

images:
  - name: tidemark
    newName: registry.example.com/tidemark # where you pushed the image
    newTag: dev

# The generated name holds a hash of the files, so editing the job rolls the pods.
configMapGenerator:
  - name: fleet
    files: [job.yaml]
