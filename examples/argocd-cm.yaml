# Argo CD's health checks for namespace trees. Merge them into its settings:
#   kubectl -n argocd patch configmap argocd-cm --patch-file argocd-cm.yaml
data:
  resource.customizations.health.hnc.x-k8s.io_SubnamespaceAnchor: |
    local status = obj.status or {}
    if status.status == "Ok" then
      return {status = "Healthy"}
    elseif status.status == "Conflict" or status.status == "Forbidden" then
      return {status = "Degraded", message = status.message}
    end
    return {status = "Progressing", message = status.message or "waiting for the subnamespace"}
  resource.customizations.health.hnc.x-k8s.io_HierarchyConfiguration: |
    for _, condition in ipairs((obj.status or {}).conditions or {}) do
      local waiting = condition.reason == "ParentMissing" or condition.reason == "AncestorHaltActivities"
      return {status = waiting and "Progressing" or "Degraded", message = condition.message}
    end
    return {status = "Healthy"}
