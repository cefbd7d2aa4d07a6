# The hooks judge whole folders. A change to a policy, a CRD or a Namespace can refuse a file that did not change.
- id: bylaw-check
  name: bylaw check
  description: Judge Kubernetes manifests by policies, as the API server would.
  language: golang
  entry: bylaw check
  args: [-p, policies, manifests]
  files: (?i)\.(ya?ml|json)$
  pass_filenames: false
- id: bylaw-test
  name: bylaw test
  description: Run the test suites of policies.
  language: golang
  entry: bylaw test
  args: [policies]
  files: (?i)\.(ya?ml|json)$
  pass_filenames: false
