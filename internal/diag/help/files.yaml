- id: syntax
  means: A file is not valid YAML or JSON.
  example: a tab in the indentation
  fix: Correct the line that the message names.
- id: unreadable
  means: A file, or a kind on the cluster, could not be read.
  example: permission denied
  fix: Check the path and your rights.
- id: skipped
  means: A file in a folder holds no Kubernetes object, and was passed over.
  example: a workflow file beside the manifests
  fix: Nothing is needed. --ignore or .bylawignore leaves it out.
- id: not-an-object
  means: A document has no apiVersion or no kind.
  example: '{name: web}'
  fix: Add them, or leave the file out.
- id: duplicate-key
  means: A map has one key twice, and the last value counts.
  example: 'two lines that start with image:'
  fix: Remove one.
- id: over-limit
  means: An input is too large or too deep, or a report has more findings than its format takes.
  example: a List of many megabytes
  fix: Write the objects as separate documents. For a report, use -o json.
  details: |
    A file may hold any number of documents. One document, and so one List, may hold 64 MiB with its aliases
      expanded, and nest 200 levels. The parser also refuses one that is nearly all aliases.
    One build of a kustomization may have 5,000 inclusions. SARIF holds 25,000 results.
- id: no-objects
  means: There was nothing to check, so success would mean nothing.
  example: helm template fails, and its empty output is piped in
  fix: Fix the input, or pass --allow-empty.
- id: no-policy
  means: There is no policy to judge by.
  example: '-p names a folder of manifests'
  fix: Name the policies with -p.
- id: policy-as-context
  means: A policy was supplied as context, and judges nothing.
  example: '--with policy.yaml'
  fix: Name it with -p.
- id: inactive-policy
  means: A policy or rule has no effect, in its own engine too.
  example: a ValidatingAdmissionPolicy without a binding
  fix: Supply what is missing, or remove it.
- id: helm-chart
  means: The templates of a chart were passed over, since they are not YAML until they are rendered.
  example: bylaw check -p policies charts/web
  fix: Pipe them in, from helm template.
- id: bad-kustomization
  means: A kustomization does not build.
  example: 'resources: [absent.yaml]'
  fix: Correct it, so that kustomize build succeeds.
- id: not-fetched
  means: A kustomization names a remote base, which was left out.
  example: 'resources: [https://example.com/base]'
  fix: Pass --remote.
- id: not-built
  means: A kustomization needs another program, so that part was left out.
  example: 'helmCharts: […]'
  fix: Pipe in the output of kustomize build.
- id: bad-cel
  means: An expression of a native policy does not compile for this Kubernetes version.
  example: 'expression: object.spec.replicas <'
  fix: Correct it, or pass the right --kube-version.
- id: invalid-policy
  means: The API server would refuse a native policy or binding.
  example: 'validationActions: [Deny, Warn]'
  fix: Correct the field that the message names.
- id: exception-expires
  means: The compiled output holds an exception that ends.
  example: 'expires: "2027-01-01T00:00:00Z"'
  fix: Compile and apply again then, or let the controller do it.
- id: assumed-namespace
  means: A policy reads a Namespace that was not supplied. It is taken to have no labels but its name.
  example: 'namespaceSelector: {matchLabels: {stage: live}}'
  fix: Supply the Namespace with --with.
- id: assumed-user
  means: A policy reads the user, and none was given.
  example: request.userInfo.username
  fix: Pass --as.
  details: |
    The request then comes from the user "user", in the group system:authenticated.
- id: assumed-kind
  means: A kind has no known schema, so the object is judged as written, and its plural is guessed.
  example: a Certificate without its CRD
  fix: Supply the CRD with --with.
  details: |
    Its plural is the one that a policy uses, or else the English one. It is namespaced, unless it has no
    namespace and its kind starts with Cluster.
- id: assumed-no-params
  means: The parameters of a native binding were not supplied, so its parameterNotFoundAction decides.
  example: 'paramRef: {name: limits}'
  fix: Supply them with --with.
- id: assumed-conversion
  means: A policy asks for another version of a custom kind, which is taken to have the same fields.
  example: a policy on v1, and an object in v1beta1
  fix: Write the object in that version, or use check --server.
- id: assumed-default
  means: A Flux variable was given its default.
  example: 'replicas: ${REPLICAS:=2}'
  fix: Pass --var to judge another value.
- id: assumed-value
  means: Stand-ins for hidden values were sent to the API server.
  example: check --server on a SOPS file
  fix: Decrypt the file first to judge the real values.
- id: not-read
  means: Some kinds could not be read from the cluster, and are missing from the result.
  example: no right to list Secrets
  fix: Run the command with those rights.
- id: server-warning
  means: The API server gave a warning that is not about a policy.
  example: a deprecated API version
  fix: Follow the warning.
- id: no-suite
  means: A path holds no test suite.
  example: bylaw test manifests
  fix: Name a folder with policy.yaml and allow.yaml or deny.yaml. bylaw init makes one.
- id: stray-file
  means: A suite's folder has a file that no suite reads, so its cases would not run.
  example: denied.yaml
  fix: Rename it, here to deny.yaml.
- id: invalid-case
  means: A test case cannot be run as it is written.
  example: a case that names a resource which is in no file
  fix: Correct the field that the message names.
- id: invalid-suite
  means: Another engine's test suite cannot be read.
  example: a kyverno-test.yaml that names a missing file
  fix: Correct it, so that the engine's own tool runs it.
