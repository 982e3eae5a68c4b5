# As winch-status. It is apart from that, because it would stop Argo CD's own controllers from writing status.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: winch-application-status
spec:
  failurePolicy: Fail
  matchConstraints:
    # This is applied as one value, so its defaults are spelt out: otherwise two appliers would conflict.
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      - apiGroups: [argoproj.io]
        apiVersions: ["*"]
        resources: [applications/status, applicationsets/status]
        operations: [UPDATE]
        scope: "*"
  validations:
    # A check that names no namespace asks for the right in all of them, which the controllers have.
    - expression: |-
        ['patch', 'update'].exists(verb,
          authorizer.group(request.resource.group).resource(request.resource.resource).subresource('status').check(verb).allowed())
      reason: Forbidden
      message: >-
        in the multi-tenant profile, only those who may write this kind's status in every namespace may
        write it at all: change the spec, and leave status to the controller
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: winch-application-status
spec:
  policyName: winch-application-status
  validationActions: [Deny]
