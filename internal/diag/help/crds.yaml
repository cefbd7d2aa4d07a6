- id: no-crd
  means: There is no CRD among the files.
  example: bylaw crd lint manifests
  fix: Name the files that hold the CRDs.
- id: invalid-crd
  means: The API server would refuse the CRD.
  example: a property without a type
  fix: Correct what the message names.
- id: missing-bound
  means: A CEL rule in the CRD is over the API server's cost budget.
  example: a rule on a list without maxItems
  fix: Add the bounds that the message names.
- id: wrong-side
  means: The CRD has a rule that the strategy leaves to admission.
  example: a CEL rule, under a strategy that allows none
  fix: Write it as a bylaw.
- id: not-placed
  means: The CRD lacks a rule that the strategy puts there.
  example: a bylaw was edited after crd place
  fix: Run bylaw crd place.
- id: prefer-keyword
  means: OpenAPI keywords would say all that a CEL rule does.
  example: 'rule: self <= 10'
  fix: 'Use the keywords, here maximum: 10.'
- id: unguarded-union
  means: The values of an enum name fields beside it, and no rule ties them together.
  example: 'type: [S3, GCS] beside s3 and gcs'
  fix: Add the rule that the message gives.
- id: tightened
  means: The CRD refuses or drops what the one from --old accepted.
  example: a new required field
  fix: Use a new version, or try the rule as Warn first.
