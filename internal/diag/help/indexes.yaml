- id: assumed-no-objects
  means: A policy looks up a kind of which no object was supplied, so the cluster is taken to have none.
  example: 'lookups: [{name: budgets, kind: PodDisruptionBudget}]'
  fix: Supply the objects with --with.
- id: frozen-index
  means: The compiled policy sees only the objects that were supplied, and no later change.
  example: bylaw compile on a bylaw with lookups
  fix: Compile again when they change, or let the controller keep the index.
- id: index-full
  means: The looked-up objects do not fit in the index, so onError decides.
  example: a lookup of all Pods in a large cluster
  fix: Narrow the lookup with a selector or a namespace, or read fewer fields.
  details: |
    An index holds 1 MiB. The largest namespaces are left out, and a lookup fails only there or if it needs their objects.
- id: invalid-lookup
  means: A lookup is incomplete, or is used in a way that no index can serve.
  example: 'objectName: "${self}"'
  fix: Follow the message. A lookup may depend on the request, but not on self or another lookup.
- id: secret-in-index
  means: A rule reads the data of a looked-up Secret, which an index never holds.
  example: lookups.secrets[0].data.token
  fix: Read only its metadata, or use params.secret.
- id: unknown-lookup
  means: An expression reads a lookup that the bylaw lacks.
  example: lookups.budget, where the name is budgets
  fix: Correct the name.
