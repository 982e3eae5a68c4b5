# Holds an approval to the user who made it, and lets a role approve without editing.
# A further kind is one more entry in resourceRules, and one in winch-approver.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: winch-approvals
spec:
  failurePolicy: Fail
  matchConstraints:
    # This is applied as one value, so its defaults are spelt out: otherwise two appliers would conflict.
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    # Status is left out: the server discards the annotations of a write to it.
    resourceRules:
      - apiGroups: [kustomize.toolkit.fluxcd.io]
        apiVersions: ["*"]
        resources: [kustomizations]
        operations: [CREATE, UPDATE]
        scope: "*"
      - apiGroups: [helm.toolkit.fluxcd.io]
        apiVersions: ["*"]
        resources: [helmreleases]
        operations: [CREATE, UPDATE]
        scope: "*"
      - apiGroups: [argoproj.io]
        apiVersions: ["*"]
        resources: [applications]
        operations: [CREATE, UPDATE]
        scope: "*"
  matchConditions:
    # This repeats the variables "written" and "approverOnly", which cannot be used here.
    - name: approval-or-approver
      expression: |-
        ['winch.dev/sync-request', 'winch.dev/approver'].exists(key,
          object.metadata.?annotations[?key].hasValue() &&
          (oldObject == null || object.metadata.?annotations[?key] != oldObject.metadata.?annotations[?key])) ||
        (oldObject != null &&
          !authorizer.requestResource.check('update').allowed() &&
          authorizer.requestResource.check('approve').allowed())
  variables:
    # The annotations of an approval that this write adds or changes.
    - name: written
      expression: |-
        ['winch.dev/sync-request', 'winch.dev/approver'].filter(key,
          object.metadata.?annotations[?key].hasValue() &&
          (oldObject == null || object.metadata.?annotations[?key] != oldObject.metadata.?annotations[?key]))
    - name: approverOnly
      expression: |-
        oldObject != null &&
        !authorizer.requestResource.check('update').allowed() &&
        authorizer.requestResource.check('approve').allowed()
    - name: approversKeys
      expression: "['winch.dev/sync-request', 'winch.dev/approver', 'reconcile.fluxcd.io/requestedAt']"
    - name: appliers
      expression: "['kustomize-controller', 'helm-controller', 'argocd-controller']"
    # Nothing was added, changed or removed if, both ways, all of pair[0] is in pair[1].
    - name: bothWays
      expression: "[[dyn(object), dyn(oldObject)], [dyn(oldObject), dyn(object)]]"
  validations:
    # A client that names no field manager shows only in managedFields.
    - expression: |-
        variables.written.all(key,
          !(dyn(request).?options.?fieldManager.orValue('') in variables.appliers) &&
          !dyn(object).metadata.?managedFields.orValue([]).exists(entry,
            entry.manager in variables.appliers &&
            entry.?fieldsV1[?'f:metadata'][?'f:annotations'][?('f:' + key)].hasValue()))
      reason: Forbidden
      message: >-
        an approval applied from Git does not count: remove winch.dev/sync-request and
        winch.dev/approver from the manifest, and approve with "winch sync"
    - expression: |-
        size(variables.written) == 0 ||
        object.metadata.annotations[?'winch.dev/approver'] == optional.of(request.userInfo.username)
      reason: Forbidden
      messageExpression: >-
        'winch.dev/approver must name the user who makes the request: set it to "' +
        request.userInfo.username + '" in the same write, as "winch sync" does, ' +
        'or remove both it and winch.dev/sync-request'
    # With Argo CD's own CRD, an Application's status is written along with its spec.
    - expression: |-
        !variables.approverOnly || variables.bothWays.all(pair,
          pair[0].all(field, field == 'metadata' || (field == 'status' && request.resource.group != 'argoproj.io') ||
            pair[0][?field] == pair[1][?field]) &&
          pair[0].metadata.all(field,
            field in ['annotations', 'managedFields', 'generation', 'resourceVersion'] ||
            pair[0].metadata[?field] == pair[1].metadata[?field]) &&
          pair[0].metadata.?annotations.orValue({}).all(key,
            key in variables.approversKeys ||
            pair[0].metadata.annotations[?key] == pair[1].metadata.?annotations[?key]))
      reason: Forbidden
      message: >-
        you may approve this object but not edit it: change only the annotations winch.dev/sync-request,
        winch.dev/approver and reconcile.fluxcd.io/requestedAt, or ask for the "update" verb on it
    # Who owns a field decides whether it goes when it leaves Git. So each manager's
    # fields stay as they are, apart from the approver's annotations.
    - expression: |-
        !variables.approverOnly || variables.bothWays.all(pair,
          pair[0].metadata.?managedFields.orValue([]).all(entry,
            [pair[1].metadata.?managedFields.orValue([]).filter(other,
              ['manager', 'operation', 'subresource', 'apiVersion'].all(id, entry[?id] == other[?id]))
            ].all(twins,
              entry.?fieldsV1.orValue({}).all(field, field == 'f:metadata' ||
                twins.exists(twin, twin.?fieldsV1[?field] == entry.fieldsV1[?field])) &&
              entry.?fieldsV1[?'f:metadata'].orValue({}).all(field, field == 'f:annotations' ||
                twins.exists(twin, twin.?fieldsV1[?'f:metadata'][?field] == entry.fieldsV1['f:metadata'][?field])) &&
              entry.?fieldsV1[?'f:metadata'][?'f:annotations'].orValue({}).all(key,
                key == '.' || key.substring(2) in variables.approversKeys ||
                twins.exists(twin, twin.?fieldsV1[?'f:metadata'][?'f:annotations'][?key].hasValue())))))
      reason: Forbidden
      message: >-
        you may approve this object but not change who manages its fields: leave metadata.managedFields
        alone, and send a patch that holds only the annotations, as "winch sync" does
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: winch-approvals
spec:
  policyName: winch-approvals
  validationActions: [Deny]
---
# RBAC cannot limit patch to annotations. Without the policy above, this role can edit the spec.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: winch-approver
rules:
  - apiGroups: [kustomize.toolkit.fluxcd.io]
    resources: [kustomizations]
    verbs: [get, list, watch, patch, approve]
  - apiGroups: [helm.toolkit.fluxcd.io]
    resources: [helmreleases]
    verbs: [get, list, watch, patch, approve]
  - apiGroups: [argoproj.io]
    resources: [applications]
    verbs: [get, list, watch, patch, approve]
  - apiGroups: [source.toolkit.fluxcd.io]
    resources: ["*"]
    verbs: [get, list, watch]
