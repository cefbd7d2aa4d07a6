# With no value changed, the chart installs what `bylaw install` does.

# audit and attach need enforce.
features: [enforce, audit, hierarchy, attach, generate]

# The other flags of `bylaw install`, without their dashes. A flag that repeats takes a list.
settings: {}
#  max-bylaws-per-tree: 50

image:
  # Where you pushed the release's image. Without it, no controller is deployed.
  repository: ""
  # The default is the chart's appVersion.
  tag: ""
  # A digest, such as sha256:…, replaces the tag.
  digest: ""

replicas: 2

# Further flags of `bylaw controller`, such as --verbosity=1.
extraArgs: []

# These are merged into the controller's container and its Pod's spec.
resources: {}
podAnnotations: {}
imagePullSecrets: []
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""

# The OpenReports CRDs are added where they are absent. A tool that runs `helm template` cannot
# look, so set this to false there if something else installs them.
openReportsCRDs: true
