# Prometheus alerts for bylaw's controller. The reasons LastGoodEnforced and NotAccepted are left out,
# since any tenant can cause them with a typing mistake.
groups:
- name: bylaw
  rules:
  - alert: BylawHasNoLeader
    expr: absent(leader_election_master_status{name="bylaw"} == 1)
    for: 10m
    annotations: {summary: "Rules still hold, but edits wait."}
  - alert: BylawCannotProve
    expr: sum(bylaw_bylaws{reason=~"Pending|WriteFailed|ProofFailed|NotReady"}) > 0
    for: 10m
    annotations: {summary: "A change is not in force. Run bylaw status."}
  - alert: BylawPolicyTamperedWith
    expr: increase(bylaw_drift_repairs_total[15m]) > 0
    annotations: {summary: "Someone changed a generated policy. The API server's audit log says who."}
  - alert: BylawParamsFrozen
    expr: bylaw_params_frozen == 1
    annotations: {summary: "An API server judges by stale parameters. Restart it."}
  - alert: BylawPaused
    expr: bylaw_paused == 1
    for: 30m
    annotations: {summary: "Remove the annotation bylaw.dev/paused from the policy bylaw-sentinel."}
