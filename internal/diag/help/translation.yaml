- id: assumed-settings
  means: Kyverno's ConfigMap was not supplied, so the bylaws leave out what its chart does.
  example: bylaw convert policies
  fix: Supply the ConfigMap with --with.
- id: empty-rule
  means: A resource rule or a kind in the source matches no request.
  example: 'resources: [Pods]'
  fix: Write plurals in lower case, and give groups, versions and operations.
- id: foreign-exception
  means: A PolicyException reaches beyond its namespace, and Kyverno may not be heeding it.
  example: an exception in shop for Pods in prod
  fix: Pass --exception-namespace as Kyverno has it.
- id: idle-exclusion
  means: An exclusion from a Pod Security Standard exempts nothing, and is left out.
  example: a control that the level does not have
  fix: Correct or remove it.
- id: ignored-pattern
  means: Kyverno drops a pattern for a label or annotation that is not a string, and so does the bylaw.
  example: 'labels: {managed: true}'
  fix: Put the value in quotes.
- id: invalid-jmespath
  means: A JMESPath expression does not parse, or calls a function wrongly.
  example: '{{ lenght(request.object.spec.containers) }}'
  fix: Correct the expression.
- id: invalid-pattern
  means: A reference in a Kyverno pattern leads nowhere.
  example: '$(./../absent)'
  fix: Point it at a string in the pattern.
- id: invalid-schema
  means: The parameter schema of a ConstraintTemplate is not valid.
  example: 'type: list'
  fix: 'Correct the schema, here to type: array.'
- id: missing-policy
  means: A binding names a ValidatingAdmissionPolicy that was not supplied.
  example: 'policyName: replicas'
  fix: Convert the two together.
- id: missing-template
  means: A constraint's ConstraintTemplate was not supplied.
  example: 'kind: K8sRequiredLabels alone'
  fix: Convert the two together.
- id: needs-newer-kubernetes
  means: The policy uses CEL that the target version lacks.
  example: isIP(self) with --kube-version 1.30
  fix: Pass a newer --kube-version, or rewrite the expression.
  details: |
    The libraries ip and cidr need 1.31, format 1.32, and semver 1.34. transformMap and transformMapEntry
    need 1.33, and so does JMESPath that builds a map whose keys come from the request.
- id: no-validations
  means: A policy has only audit annotations, which a bylaw does not write.
  example: auditAnnotations without validations
  fix: 'Keep the native policy, or write a rule with action: Audit.'
- id: not-converted
  means: An input is a bylaw already, and is left out.
  example: bylaw convert on a folder with bylaws
  fix: Nothing is needed.
- id: unknown-controller
  means: Kyverno ignores a name in autogen, and so does bylaw.
  example: 'controllers: [Deployment]'
  fix: Write the plural in lower case.
- id: unsupported-assert
  means: Kyverno's assertion trees are not translated.
  example: 'validate: {assert: …}'
  fix: Write the rule with pattern, deny or cel.
- id: unsupported-clock
  means: The policy reads the time where a bylaw cannot.
  example: an exception with a time to live and no creation time
  fix: 'Follow the message: write a date, or pass --now.'
- id: unsupported-deletion
  means: bylaw does not delete objects.
  example: 'kind: CleanupPolicy'
  fix: Keep the old engine for it, or use a CronJob.
- id: unsupported-expansion
  means: Gatekeeper expands a kind into something other than a Pod.
  example: 'generatedGVK: {kind: Service}'
  fix: Write a rule on the outer kind.
- id: unsupported-function
  means: A function has no counterpart in the API server's CEL.
  example: x509_decode(…)
  fix: Rewrite the rule without it, or keep the old engine for it.
  details: |
    In JMESPath, every function converts, with these limits:
      x509_decode is refused. So is random, except in the name of a generated object.
      base64_encode, md5, sha1, sha256 and parse_yaml take only a constant.
      parse_json takes a constant, or is the last step in the value of AnyIn and its like.
      round, trim, semver_compare and time_truncate need a constant second argument.
      The time functions know the layouts RFC 3339, 2006-01-02 and seconds since 1970.
      regex_replace_all and regex_replace_all_literal need a constant pattern, which has an anchor at only
        one end or else matches no empty text. A replacement with $1 or ${name} must be a constant. Its
        groups may not repeat, as in (a)+, nor follow a repetition of varying texts, as in (?:\w+/)*(.+).
    In CEL, these are rewritten where the API server lacks them:
      flatten (with a constant depth), distinct, sort, sortBy, reverse, slice, lists.range, first, last,
      optional.unwrap, loops with two variables, cel.bind, base64.decode, most of math, and regex.extract
      and regex.extractAll (with a constant pattern that has no groups). So are Kyverno's image functions,
      parseServiceAccount, time.now and time.toCron.
    In CEL, these are refused:
      base64.encode, regex.replace, math.sqrt, the bit operations, and Kyverno's json, yaml, hash, x509,
      gzip, random, listObjToMap and time.truncate.
- id: unsupported-generation
  means: A rule that generates objects cannot be translated, for the reason given.
  example: a generate rule that is triggered by a deletion
  fix: Write it as a generate entry, or keep the old engine for it.
  details: |
    These are refused: rules on DELETE and CONNECT, oldObject, random() in data, and a clone whose namespace
    the trigger chooses.
- id: unsupported-kind
  means: A Pod Security rule matches a kind that holds no Pod.
  example: podSecurity on a Service
  fix: Match Pods.
- id: unsupported-lookup
  means: The policy needs data that bylaw cannot supply.
  example: an apiCall to another service
  fix: Put the data in parameters, or keep the old engine for this rule.
  details: |
    These are refused: an apiCall to a service, to a subresource or to a kind that the request chooses;
    the data of a Secret; an access review of another user; is_external_url; and in CEL, http and any
    resource.Post but an access review of the request's user or of a ServiceAccount.
- id: unsupported-mode
  means: The policy judges payloads that never reach the API server.
  example: 'evaluation: {mode: JSON}'
  fix: Keep the tool that runs it.
- id: unsupported-mutation
  means: A mutation cannot be translated, for the reason given.
  example: a rule that changes objects which exist already
  fix: Keep the old engine for this rule.
  details: |
    These are refused: targets, mutateExisting, data from a registry, and externalData.
- id: unsupported-params
  means: The policy's parameters cannot be carried over.
  example: Secrets as parameters, chosen by a selector
  fix: Name one Secret, with its namespace.
- id: unsupported-registry
  means: The policy asks an image registry, which the API server cannot do.
  example: 'context: [{imageRegistry: …}]'
  fix: Keep the old engine for this rule.
- id: unsupported-rego
  means: A template's Rego cannot be translated, for the reason given.
  example: http.send(…)
  fix: Give the template a CEL engine, or write the rule as a bylaw.
  details: |
    These built-ins convert:
      Numbers: arithmetic, abs, ceil, floor, round, numbers.range, to_number, format_int, units.*
      Strings: sprintf, concat, split, replace, substring, indexof, contains, startswith, endswith, trim*,
        lower, upper, strings.* except templates, base64.decode, json.marshal
      Patterns: regex.match, and with a constant pattern regex.find_n, regex.replace, regex.split, glob.match
      Collections: set operators, count, sum, max, min, sort, any, all, array.*, object.*, json.filter,
        json.remove
      Types and time: is_*, type_name, time.now_ns, time.parse_*, time.date, time.clock, time.weekday
      From Kubernetes 1.31: net.cidr_contains, net.cidr_intersects, net.cidr_is_valid. From 1.34: semver.*
      On constants and parameters only: json.unmarshal, yaml.unmarshal, json.is_valid, base64.encode,
        regex.is_valid
    A constraint is refused if it reaches another built-in, the groups of a regular expression, or `with` on
    anything but input. Code that its parameters switch off is not reached. It may have 30,000 expressions
    once functions are inlined. To read data.inventory for any kind, supply the Config and the SyncSets.
- id: unsupported-rule-order
  means: The rule depends on whether an earlier rule applies, and that one cannot be translated.
  example: 'applyRules: One'
  fix: Give the rules matches that exclude each other.
- id: unsupported-signature
  means: bylaw does not verify signatures.
  example: verifyImages
  fix: Keep the old engine for this rule.
- id: unsupported-variable
  means: A variable has no counterpart in an admission request, or is pasted into JMESPath as code.
  example: '{{ request.uid }}'
  fix: Rewrite the rule without it.
  details: |
    These are refused: request.uid, {{ @ }}, an image's jsonPointer and imagePullSecrets, and an inner
    variable that is not in quotes, brackets or a path.
- id: invalid-rego
  means: The Rego of a template does not parse or compile, so Gatekeeper would refuse it too.
  example: a call of a function that is not defined
  fix: Correct the line that the message names.
