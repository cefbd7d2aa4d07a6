apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: bylaw-enforce-pods-950b2a8f5386
  labels:
    app.kubernetes.io/managed-by: bylaw
    bylaw.dev/action: Enforce
  annotations:
    bylaw.dev/sources: approved-images
spec:
  matchConstraints:
    namespaceSelector:
      matchExpressions:
      - key: kubernetes.io/metadata.name
        operator: NotIn
        values:
        - kube-system
    resourceRules:
    - operations:
      - CREATE
      - UPDATE
      apiGroups:
      - ""
      apiVersions:
      - '*'
      resources:
      - pods
      - pods/ephemeralcontainers
  validations:
  - expression: variables.approved_images_registry // approved-images/registry
    message: 'approved-images/registry: containers[*].image breaks the rule'
    messageExpression: variables.summary
  failurePolicy: Fail
  matchConditions:
  - name: unless-onlyRemovesFinalizers
    expression: '!(request.operation == "UPDATE" && oldObject.?metadata.?finalizers.orValue(null) != null && (object.metadata.?finalizers.orValue(null) == null || size(object.metadata.finalizers) < size(oldObject.metadata.finalizers) && object.metadata.finalizers.all(finalizer, finalizer in oldObject.metadata.finalizers)) && [object, oldObject].all(fields, fields.all(key, key in ["metadata"] || object[?key] == oldObject[?key])) && [object.metadata, oldObject.metadata].all(fields, fields.all(key, key in ["finalizers", "managedFields", "resourceVersion", "generation"] || object.metadata[?key] == oldObject.metadata[?key])))'
  - name: unless-isControlPlane
    expression: '!(request.?namespace.orValue("") == "bylaw-system" || request.?namespace.orValue("") == "kube-system" && request.userInfo.?username.orValue("").matches("^(system:node:.+|system:kube-controller-manager|system:serviceaccount:kube-system:(cronjob-controller|daemon-set-controller|deployment-controller|job-controller|persistent-volume-binder|replicaset-controller|replication-controller|statefulset-controller))$"))'
  variables:
  - name: namespaceName
    expression: request.?namespace.orValue("")
  - name: approved_images_applies
    expression: variables.namespaceName != "kube-system"
  - name: containers
    expression: object.?spec.?containers.orValue([]) + object.?spec.?initContainers.orValue([]) + object.?spec.?ephemeralContainers.orValue([])
  - name: old_containers
    expression: oldObject.?spec.?containers.orValue([]) + oldObject.?spec.?initContainers.orValue([]) + oldObject.?spec.?ephemeralContainers.orValue([])
  - name: approved_images_registry
    expression: 'variables.approved_images_applies ? (variables.containers.all(container, (!has(container.image) || dyn(["registry.example.com/"]).exists(r, container.image.startsWith(r))) ? true : (request.operation == "UPDATE" && variables.approved_images_applies && variables.old_containers.exists(old_container, old_container.?name == container.?name && old_container.?image.orValue(null) == container.?image.orValue(null))))) : true'
  - name: approved_images_registry_violations
    expression: 'variables.approved_images_registry ? "" : ["containers", "initContainers", "ephemeralContainers"].map(section, object.?spec[?section].orValue([]).transformList(i1, container, ((!has(container.image) || dyn(["registry.example.com/"]).exists(r, container.image.startsWith(r))) ? true : (request.operation == "UPDATE" && variables.approved_images_applies && variables.old_containers.exists(old_container, old_container.?name == container.?name && old_container.?image.orValue(null) == container.?image.orValue(null)))) ? "" : ("approved-images/registry: spec." + section + "[" + string(i1) + "].image: must satisfy params.registries.exists(r, self.startsWith(r))\n")).join()).join()'
  - name: violations
    expression: '[variables.approved_images_registry_violations].join().trim().replace("\n", ";\n")'
  - name: violationsShown
    expression: '[[5080, 3810, 2540, 1270].filter(n, n <= size(variables.violations) && size(bytes(variables.violations.substring(0, n))) <= 5080).map(n, variables.violations.substring(0, n))[0]].map(head, head.contains("\n") ? (head.substring(0, head.lastIndexOf("\n"))) : (head + "…"))[0]'
  - name: summary
    expression: '((size(bytes(variables.violations)) <= 5120) ? variables.violations : (variables.violationsShown + [size(variables.violations.split("\n")) - size(variables.violationsShown.split("\n"))].map(more, (more > 0) ? (" and " + string(more) + " more") : "")[0])).replace("\n", " ")'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: bylaw-enforce-pods-950b2a8f5386
  labels:
    app.kubernetes.io/managed-by: bylaw
    bylaw.dev/action: Enforce
  annotations:
    bylaw.dev/sources: approved-images
spec:
  policyName: bylaw-enforce-pods-950b2a8f5386
  validationActions:
  - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: bylaw-tenant-warn-deployments-82678409a577
  labels:
    app.kubernetes.io/managed-by: bylaw
    bylaw.dev/action: Warn
  annotations:
    bylaw.dev/sources: '*/replicas'
spec:
  matchConstraints:
    resourceRules:
    - operations:
      - CREATE
      - UPDATE
      apiGroups:
      - apps
      apiVersions:
      - '*'
      resources:
      - deployments
      scope: Namespaced
  validations:
  - expression: '!has(object.?spec.replicas) || object.spec.replicas <= 5 // replicas/most'
    message: 'replicas/most: spec.replicas breaks the rule'
    messageExpression: '((!has(object.?spec.replicas) || object.spec.replicas <= 5) ? "" : ("replicas/most: spec.replicas: " + ("must be at most 5, not " + "%s".format([dyn(object.spec.replicas)])).replace("\n", " ") + "\n")).trim().replace("\n", "; ")'
  failurePolicy: Ignore
  matchConditions:
  - name: unless-onlyRemovesFinalizers
    expression: '!(request.operation == "UPDATE" && oldObject.?metadata.?finalizers.orValue(null) != null && (object.metadata.?finalizers.orValue(null) == null || size(object.metadata.finalizers) < size(oldObject.metadata.finalizers) && object.metadata.finalizers.all(finalizer, finalizer in oldObject.metadata.finalizers)) && [object, oldObject].all(fields, fields.all(key, key in ["metadata"] || object[?key] == oldObject[?key])) && [object.metadata, oldObject.metadata].all(fields, fields.all(key, key in ["finalizers", "managedFields", "resourceVersion", "generation"] || object.metadata[?key] == oldObject.metadata[?key])))'
  - name: unless-isControlPlane
    expression: '!(request.?namespace.orValue("") == "bylaw-system" || request.?namespace.orValue("") == "kube-system" && request.userInfo.?username.orValue("").matches("^(system:node:.+|system:kube-controller-manager|system:serviceaccount:kube-system:(cronjob-controller|daemon-set-controller|deployment-controller|job-controller|persistent-volume-binder|replicaset-controller|replication-controller|statefulset-controller))$"))'
  - name: unless-isHousekeeping
    expression: '!(request.userInfo.?username.orValue("") in ["system:serviceaccount:kube-system:generic-garbage-collector", "system:serviceaccount:kube-system:namespace-controller", "system:serviceaccount:bylaw-system:bylaw"])'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: bylaw-shop-warn-deployments-89cf43f652d7
  labels:
    app.kubernetes.io/managed-by: bylaw
    bylaw.dev/action: Warn
    bylaw.dev/owner: shop
  annotations:
    bylaw.dev/sources: shop/replicas
spec:
  policyName: bylaw-tenant-warn-deployments-82678409a577
  matchResources:
    namespaceSelector:
      matchExpressions:
      - key: kubernetes.io/metadata.name
        operator: In
        values:
        - shop
  validationActions:
  - Warn
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: bylaw-shop-warn-deployments-89cf43f652d7-descendants
  labels:
    app.kubernetes.io/managed-by: bylaw
    bylaw.dev/action: Warn
    bylaw.dev/owner: shop
  annotations:
    bylaw.dev/sources: shop/replicas
spec:
  policyName: bylaw-tenant-warn-deployments-82678409a577
  matchResources:
    namespaceSelector:
      matchExpressions:
      - key: shop.tree.hnc.x-k8s.io/depth
        operator: Exists
      - key: kubernetes.io/metadata.name
        operator: NotIn
        values:
        - shop
  validationActions:
  - Warn
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: bylaw-tenant-warn-deployments-scale-24b3c8885a3d
  labels:
    app.kubernetes.io/managed-by: bylaw
    bylaw.dev/action: Warn
  annotations:
    bylaw.dev/sources: '*/replicas'
spec:
  matchConstraints:
    resourceRules:
    - operations:
      - UPDATE
      apiGroups:
      - apps
      apiVersions:
      - '*'
      resources:
      - deployments/scale
      scope: Namespaced
  validations:
  - expression: '!true || dyn(object.?spec.?replicas.orValue(0)) <= 5 // replicas/most'
    message: 'replicas/most: spec.replicas breaks the rule'
    messageExpression: '((!true || dyn(object.?spec.?replicas.orValue(0)) <= 5) ? "" : ("replicas/most: spec.replicas: " + ("must be at most 5, not " + "%s".format([dyn(dyn(object.?spec.?replicas.orValue(0)))])).replace("\n", " ") + "\n")).trim().replace("\n", "; ")'
  failurePolicy: Ignore
  matchConditions:
  - name: unless-isControlPlane
    expression: request.?namespace.orValue("") != "bylaw-system"
  - name: unless-isHousekeeping
    expression: '!(request.userInfo.?username.orValue("") in ["system:serviceaccount:kube-system:generic-garbage-collector", "system:serviceaccount:kube-system:namespace-controller", "system:serviceaccount:bylaw-system:bylaw"])'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: bylaw-shop-warn-deployments-scale-5217962c9405
  labels:
    app.kubernetes.io/managed-by: bylaw
    bylaw.dev/action: Warn
    bylaw.dev/owner: shop
  annotations:
    bylaw.dev/sources: shop/replicas
spec:
  policyName: bylaw-tenant-warn-deployments-scale-24b3c8885a3d
  matchResources:
    namespaceSelector:
      matchExpressions:
      - key: kubernetes.io/metadata.name
        operator: In
        values:
        - shop
  validationActions:
  - Warn
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: bylaw-shop-warn-deployments-scale-5217962c9405-descendants
  labels:
    app.kubernetes.io/managed-by: bylaw
    bylaw.dev/action: Warn
    bylaw.dev/owner: shop
  annotations:
    bylaw.dev/sources: shop/replicas
spec:
  policyName: bylaw-tenant-warn-deployments-scale-24b3c8885a3d
  matchResources:
    namespaceSelector:
      matchExpressions:
      - key: shop.tree.hnc.x-k8s.io/depth
        operator: Exists
      - key: kubernetes.io/metadata.name
        operator: NotIn
        values:
        - shop
  validationActions:
  - Warn
