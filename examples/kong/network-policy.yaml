# Only Kong reaches the tools. It takes a network plugin that enforces policies, such as Calico or Cilium.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: tools-only-from-kong
spec:
  podSelector:
    matchLabels: { app: tools }
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: { app: kong }
      ports:
        - { protocol: TCP, port: 8000 }
