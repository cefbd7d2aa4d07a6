apiVersion: v2
name: bylaw
description: Policy for shared Kubernetes clusters, enforced by the API server itself
type: application
kubeVersion: ">=1.30.0-0"
# `make release` replaces both in the packaged chart.
version: 0.0.0
appVersion: latest
