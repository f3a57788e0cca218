# Generated from the chart by 'make config'. Do not edit.
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  namespace: "op-injector"
  name: "op-injector"
  labels:
    app: "op-injector"
    app.kubernetes.io/name: op-injector
    app.kubernetes.io/instance: "op-injector"
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app: "op-injector"
---
apiVersion: v1
kind: ServiceAccount
metadata:
  namespace: "op-injector"
  name: "op-injector"
  labels:
    app: "op-injector"
    app.kubernetes.io/name: op-injector
    app.kubernetes.io/instance: "op-injector"
---
apiVersion: v1
kind: Secret
metadata:
  namespace: "op-injector"
  name: op-injector-ca
  labels:
    app: "op-injector"
    app.kubernetes.io/name: op-injector
    app.kubernetes.io/instance: "op-injector"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: "op-injector"
  labels:
    app: "op-injector"
    app.kubernetes.io/name: op-injector
    app.kubernetes.io/instance: "op-injector"
rules:
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: ["op-injector"]
    verbs: [get, list, watch, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: "op-injector"
  labels:
    app: "op-injector"
    app.kubernetes.io/name: op-injector
    app.kubernetes.io/instance: "op-injector"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "op-injector"}
subjects:
  - kind: ServiceAccount
    name: "op-injector"
    namespace: "op-injector"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  namespace: "op-injector"
  name: "op-injector"
  labels:
    app: "op-injector"
    app.kubernetes.io/name: op-injector
    app.kubernetes.io/instance: "op-injector"
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [op-injector-ca]
    verbs: [get, list, watch, patch, create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  namespace: "op-injector"
  name: "op-injector"
  labels:
    app: "op-injector"
    app.kubernetes.io/name: op-injector
    app.kubernetes.io/instance: "op-injector"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "op-injector"}
subjects:
  - kind: ServiceAccount
    name: "op-injector"
    namespace: "op-injector"
---
apiVersion: v1
kind: Service
metadata:
  namespace: "op-injector"
  name: "op-injector"
  labels:
    app: "op-injector"
    app.kubernetes.io/name: op-injector
    app.kubernetes.io/instance: "op-injector"
spec:
  selector:
    app: "op-injector"
  ports:
    - name: https
      port: 443
      targetPort: https
    - name: admin
      port: 8080
      targetPort: admin
---
apiVersion: apps/v1
kind: Deployment
metadata:
  namespace: "op-injector"
  name: "op-injector"
  labels:
    app: op-injector
    app.kubernetes.io/instance: op-injector
    app.kubernetes.io/name: op-injector
spec:
  replicas: 2
  selector:
    matchLabels:
      app: "op-injector"
  strategy:
    rollingUpdate:
      maxUnavailable: 0
      maxSurge: 1
  template:
    metadata:
      labels:
        app: op-injector
        app.kubernetes.io/instance: op-injector
        app.kubernetes.io/name: op-injector
        op-injector.internal/self: "true"
    spec:
      serviceAccountName: "op-injector"
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      nodeSelector:
        kubernetes.io/os: linux
      terminationGracePeriodSeconds: 45
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              app: "op-injector"
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              app: "op-injector"
      containers:
        - image: "localhost/op-injector:0.2.0"
          imagePullPolicy: IfNotPresent
          name: "op-injector"
          args: [serve]
          env:
            - name: OP_INJECTOR_ADMIN_LISTEN
              value: ":8080"
            - name: OP_INJECTOR_CA_LIFETIME
              value: "8760h"
            - name: OP_INJECTOR_DEFAULTS
              value: "{}"
            - name: OP_INJECTOR_INIT_IMAGE
              value: "localhost/op-injector:0.2.0"
            - name: OP_INJECTOR_INIT_IMAGE_PULL_POLICY
              value: "IfNotPresent"
            - name: OP_INJECTOR_INIT_RUN_AS_USER
              value: "999"
            - name: OP_INJECTOR_LISTEN
              value: ":10250"
            - name: OP_INJECTOR_LOG_FORMAT
              value: "json"
            - name: OP_INJECTOR_LOG_LEVEL
              value: "info"
            - name: OP_INJECTOR_NAME
              value: "op-injector"
            - name: OP_INJECTOR_NAMESPACE_OPT_IN
              value: "true"
            - name: OP_INJECTOR_OP_IMAGE_PULL_POLICY
              value: "IfNotPresent"
            - name: OP_INJECTOR_OP_IMAGE_REPOSITORY
              value: "docker.io/1password/op"
            - name: OP_INJECTOR_REGISTRY_CACHE_LIFETIME
              value: "5m"
            - name: OP_INJECTOR_SHUTDOWN_DELAY
              value: "10s"
          ports:
            - name: https
              containerPort: 10250
            - name: admin
              containerPort: 8080
          resources:
            limits:
              memory: 256Mi
            requests:
              cpu: 20m
              memory: 32Mi
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 2
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: "op-injector"
  labels:
    app: "op-injector"
    app.kubernetes.io/name: op-injector
    app.kubernetes.io/instance: "op-injector"
webhooks:
  - name: inject.op-injector.internal
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig:
      service:
        namespace: "op-injector"
        name: "op-injector"
        port: 443
        path: /inject
    namespaceSelector:
      matchExpressions:
      - key: kubernetes.io/metadata.name
        operator: NotIn
        values:
        - kube-system
    objectSelector:
      matchExpressions:
      - key: op-injector.internal/self
        operator: DoesNotExist
    failurePolicy: Fail
    timeoutSeconds: 10
    reinvocationPolicy: IfNeeded
    rules:
      - {operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods], scope: Namespaced}
    matchConditions:
      - name: asks-for-injection
        expression: >-
          (has(object.metadata.annotations) && 'operator.1password.io/inject' in object.metadata.annotations) ||
          (has(object.metadata.labels) && 'operator.1password.io/inject' in object.metadata.labels)
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: "op-injector"
  labels:
    app: "op-injector"
    app.kubernetes.io/name: op-injector
    app.kubernetes.io/instance: "op-injector"
webhooks:
  - name: warn.op-injector.internal
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig:
      service:
        namespace: "op-injector"
        name: "op-injector"
        port: 443
        path: /warn
    namespaceSelector:
      matchExpressions:
      - key: kubernetes.io/metadata.name
        operator: NotIn
        values:
        - kube-system
    objectSelector:
      matchExpressions:
      - key: op-injector.internal/self
        operator: DoesNotExist
    failurePolicy: Ignore
    timeoutSeconds: 3
    rules:
      - {operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods], scope: Namespaced}
      - {operations: [CREATE, UPDATE], apiGroups: [apps], apiVersions: [v1], resources: [deployments, statefulsets, daemonsets], scope: Namespaced}
      - {operations: [CREATE, UPDATE], apiGroups: [batch], apiVersions: [v1], resources: [jobs, cronjobs], scope: Namespaced}
    matchConditions:
      - name: has-our-keys
        expression: >-
          [
          object.metadata,
          object.?spec.?template.?metadata.orValue({}),
          object.?spec.?jobTemplate.?metadata.orValue({}),
          object.?spec.?jobTemplate.?spec.?template.?metadata.orValue({})
          ].exists(metadata,
          metadata.?annotations.orValue({}).exists(key, key.contains('operator.1password.io/')) ||
          metadata.?labels.orValue({}).exists(key, key.contains('operator.1password.io/')))
      - name: has-a-reader
        expression: >-
          !has(object.metadata.deletionTimestamp) &&
          !object.metadata.?ownerReferences.orValue([]).exists(owner, owner.?controller.orValue(false))
      - name: unseen-by-the-injector
        expression: >-
          request.kind.kind != 'Pod' ||
          !('operator.1password.io/status' in object.metadata.?annotations.orValue({})) || !(
          (has(object.metadata.annotations) && 'operator.1password.io/inject' in object.metadata.annotations) ||
          (has(object.metadata.labels) && 'operator.1password.io/inject' in object.metadata.labels))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: "op-injector"
  labels:
    app: "op-injector"
    app.kubernetes.io/name: op-injector
    app.kubernetes.io/instance: "op-injector"
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - operations: [UPDATE]
        apiGroups: [admissionregistration.k8s.io]
        apiVersions: ["*"]
        resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
  matchConditions:
    - name: is-the-injector
      expression: request.userInfo.username == 'system:serviceaccount:op-injector:op-injector'
  variables:
    - name: now
      expression: dyn(object.?webhooks.orValue([]))
    - name: before
      expression: dyn(oldObject.?webhooks.orValue([]))
  validations:
    - message: op-injector may change only caBundle
      expression: >-
        variables.now.map(hook, hook.name) == variables.before.map(hook, hook.name) &&
        variables.now.all(now, variables.before.all(before, now.name != before.name || (
        now.size() == before.size() &&
        now.all(key, key == 'clientConfig' || (key in before && now[key] == before[key])) &&
        now.clientConfig.?service == before.clientConfig.?service &&
        now.clientConfig.?url == before.clientConfig.?url)))
    - message: op-injector may change only caBundle
      expression: >-
        object.metadata.?labels == oldObject.metadata.?labels &&
        object.metadata.?annotations == oldObject.metadata.?annotations &&
        dyn(object.metadata).?ownerReferences == dyn(oldObject.metadata).?ownerReferences &&
        dyn(object.metadata).?finalizers == dyn(oldObject.metadata).?finalizers
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: "op-injector"
  labels:
    app: "op-injector"
    app.kubernetes.io/name: op-injector
    app.kubernetes.io/instance: "op-injector"
spec:
  policyName: "op-injector"
  validationActions: [Deny]
