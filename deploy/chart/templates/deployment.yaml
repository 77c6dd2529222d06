{{- $tlsSecret := include "tranche.tlsSecret" . }}
{{- $caBundle := .Values.caBundle.configMapName }}
{{- $env := dict
  "PRECACHE_IMG" .Values.spokeImages.precache
  "RECOVERY_IMG" .Values.spokeImages.recovery
  "AZTP_IMG" .Values.spokeImages.aztp
  "AZTP_INNER_CONFIGMAP_NAMESPACE" .Values.aztpConfigMap.namespace
  "AZTP_INNER_CONFIGMAP_NAME" .Values.aztpConfigMap.name
  "INSECURE_GRAPH_CALL" (ternary "true" "" .Values.insecureGraphCall)
  "HTTP_PROXY" .Values.proxy.http
  "HTTPS_PROXY" .Values.proxy.https
  "NO_PROXY" .Values.proxy.noProxy
  "SSL_CERT_DIR" (ternary "" "/etc/tranche/ca" (empty $caBundle))
-}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: tranche
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "tranche.labels" $ | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {{- include "tranche.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "tranche.labels" . | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: tranche
      # No user is named: OpenShift assigns one, and elsewhere the image's holds.
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: tranche
          image: {{ include "tranche.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - run
            - --leader-elect
            {{- with .Values.leaderElection.namespace }}
            - --leader-election-namespace={{ . }}
            {{- end }}
            - --metrics-bind-address=:8080
            {{- if $tlsSecret }}
            - --metrics-tls-cert-dir=/etc/tranche/tls
            {{- end }}
            - --health-probe-bind-address=:8081
            - --log-format={{ .Values.logFormat }}
            - --cache-dir=/var/cache/tranche/plugins
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          {{- if or (compact (values $env)) .Values.extraEnv }}
          env:
            {{- range $name, $value := $env }}
            {{- if $value }}
            - name: {{ $name }}
              value: {{ quote $value }}
            {{- end }}
            {{- end }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          {{- end }}
          ports:
            - name: metrics
              containerPort: 8080
            - name: health
              containerPort: 8081
          livenessProbe:
            httpGet:
              path: /healthz
              port: health
            periodSeconds: 20
            timeoutSeconds: 5
          readinessProbe:
            httpGet:
              path: /readyz
              port: health
            periodSeconds: 5
            timeoutSeconds: 5
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - name: cache
              mountPath: /var/cache/tranche
            {{- if $tlsSecret }}
            - name: tls
              mountPath: /etc/tranche/tls
              readOnly: true
            {{- end }}
            {{- if $caBundle }}
            - name: ca
              mountPath: /etc/tranche/ca
              readOnly: true
            {{- end }}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: cache
          emptyDir: {}
        {{- with $tlsSecret }}
        - name: tls
          secret:
            secretName: {{ quote . }}
        {{- end }}
        {{- with $caBundle }}
        - name: ca
          configMap:
            name: {{ quote . }}
        {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      # Only a preference, since a hub may have one node.
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "tranche.selector" . | nindent 14 }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      {{- with .Values.priorityClassName }}
      priorityClassName: {{ quote . }}
      {{- end }}
      {{- with .Values.nodeSelector }}
      nodeSelector: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.tolerations }}
      tolerations: {{- toYaml . | nindent 8 }}
      {{- end }}
