# Run create-secrets.sh first. docs/deploy.md has the steps.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - services.yaml
  - statefulset.yaml
  - disruption-budget.yaml
images:
  - name: flotilla
    newName: flotilla
    newTag: dev
