# The API and its workers, on a PostgreSQL of yours. Push the image, put its name in both Deployments, then:
#     kubectl create secret generic markova --from-literal=database-url=postgresql://… --from-literal=api-keys=name:secret
#     kubectl apply --filename service/kubernetes.yaml

apiVersion: v1
kind: Service
metadata:
  name: markova
spec:
  selector: {app.kubernetes.io/name: markova, app.kubernetes.io/component: api}
  ports:
    - {name: http, port: 8000, targetPort: http}

---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: markova-api
spec:
  replicas: 2
  strategy: {type: Recreate} # an old release must stop before a new one migrates the database
  selector:
    matchLabels: {app.kubernetes.io/name: markova, app.kubernetes.io/component: api}
  template:
    metadata:
      labels: {app.kubernetes.io/name: markova, app.kubernetes.io/component: api}
    spec:
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: api
          image: markova:0.1.0
          command: [markova, serve, --job-workers, "0"]
          env:
            - name: MARKOVA_DATABASE_URL
              valueFrom: {secretKeyRef: {name: markova, key: database-url}}
            - name: MARKOVA_API_KEYS
              valueFrom: {secretKeyRef: {name: markova, key: api-keys}}
            # The defaults suit 16 GiB. Raise these with the memory's limit.
            - {name: MARKOVA_MODEL_CACHE_BYTES, value: 512MiB}
            - {name: MARKOVA_POLICY_CACHE_BYTES, value: 256MiB}
            - {name: MARKOVA_MAX_BODY_BYTES, value: 256MiB}
            - {name: MARKOVA_MAX_PENDING_BYTES, value: 256MiB}
          ports:
            - {name: http, containerPort: 8000}
          startupProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 2, timeoutSeconds: 5, failureThreshold: 60}
          livenessProbe: {httpGet: {path: /healthz, port: http}, timeoutSeconds: 5, failureThreshold: 6}
          readinessProbe: {httpGet: {path: /readyz, port: http}, periodSeconds: 5, timeoutSeconds: 5}
          lifecycle:
            preStop: {exec: {command: [sleep, "5"]}} # requests still arrive until the Service has dropped the pod
          resources:
            requests: {cpu: "1", memory: 4Gi}
            limits: {cpu: "2", memory: 4Gi}
          securityContext: {readOnlyRootFilesystem: true, allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          volumeMounts:
            - {name: data, mountPath: /data}
      volumes:
        - {name: data, emptyDir: {}} # only kernels, caches and locks

---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: markova-worker
spec:
  replicas: 2
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: markova, app.kubernetes.io/component: worker}
  template:
    metadata:
      labels: {app.kubernetes.io/name: markova, app.kubernetes.io/component: worker}
    spec:
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: worker
          image: markova:0.1.0
          command: [markova, worker, --job-workers, "1"]
          env:
            - name: MARKOVA_DATABASE_URL
              valueFrom: {secretKeyRef: {name: markova, key: database-url}}
            - {name: MARKOVA_WORKER_PORT, value: "8001"}
            - {name: MARKOVA_MODEL_CACHE_BYTES, value: 512MiB}
            - {name: MARKOVA_POLICY_CACHE_BYTES, value: 256MiB}
          ports:
            - {name: http, containerPort: 8001}
          startupProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 2, timeoutSeconds: 5, failureThreshold: 60}
          livenessProbe: {httpGet: {path: /healthz, port: http}, timeoutSeconds: 5, failureThreshold: 6}
          readinessProbe: {httpGet: {path: /readyz, port: http}, periodSeconds: 5, timeoutSeconds: 5}
          resources:
            requests: {cpu: "1", memory: 4Gi}
            limits: {cpu: "1", memory: 4Gi}
          securityContext: {readOnlyRootFilesystem: true, allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          volumeMounts:
            - {name: data, mountPath: /data}
      volumes:
        - {name: data, emptyDir: {}}
