- id: cannot-mutate
  means: An object is encrypted with SOPS, and a change would break its checksum.
  example: bylaw mutate on an encrypted Secret
  fix: Decrypt it first, or leave the file out.
- id: mutation-not-served
  means: A rule changes objects, and the API server does not serve MutatingAdmissionPolicy.
  example: a rule with default, on Kubernetes 1.34 as it comes
  fix: Start kube-apiserver with the flags that the message names, or change the manifests with bylaw mutate.
- id: never-absent
  means: The API server gives a field a default before any policy sees it, so the rule's default is seldom or never used.
  example: '{field: "containers[*].imagePullPolicy", default: Always}'
  fix: Use set.
- id: not-idempotent
  means: A value adds to itself, so it grows with each write.
  example: 'set: "mirror.example.com/${self}"'
  fix: Add a when that is false once the change is made.
- id: unchecked-change
  means: A change under a wildcard kind cannot be checked, and fails every write of a kind that lacks the field.
  example: 'kinds: ["*"] with {field: spec.replicas, default: 2}'
  fix: Name the kinds.
