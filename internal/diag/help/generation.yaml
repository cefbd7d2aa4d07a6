- id: invalid-generate
  means: A generate entry is incomplete, does not fit the schema of its kind, or needs what a stored object does not have.
  example: '{name: a, object: {…}, copy: {…}}'
  fix: Correct the field that the message names.
- id: not-generated
  means: An entry applies to a manifest, but makes nothing for it. Its CEL fails, its source is absent, or its action is not Enforce.
  example: a copy of a Secret that is not among the manifests
  fix: Give the source with --with, guard the CEL with `when`, or pass --action Enforce.
- id: needs-controller
  means: The output of compile is for the API server alone, which cannot generate objects.
  example: bylaw compile -p a-bylaw-with-generate.yaml
  fix: Apply the bylaw to a cluster that runs the controller, or pass --skip-unsupported to compile the rest.
