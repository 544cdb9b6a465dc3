# Not run in its controller. It puts the Service "app" behind the release "sojourn" in the same namespace.
# ingress-nginx was retired in March 2026, so prefer another gateway for a new cluster.
#
# - It needs ingress-nginx-config.yaml too. Without that, ambiguous paths pass, and so do a client's own headers on /login.
# - Leave use-regex and rewrite-target off for this host. They make every path a prefix, the open one too.
# - Sojourn's 503 reaches the browser as a 500.
# - ingress-nginx ignores Sojourn's redirect. Its own auth-signin annotation redirects every 401, a script's too,
#   with a whole URL in "rd" that the login page must check.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: app
  namespace: shop
  annotations:
    nginx.ingress.kubernetes.io/auth-url: http://sojourn-forward-auth.shop.svc.cluster.local:8081/?redirect=401
    nginx.ingress.kubernetes.io/auth-response-headers: X-Session-Id,X-Session-User,X-Session-Policy
    nginx.ingress.kubernetes.io/proxy-body-size: "0"
    nginx.ingress.kubernetes.io/proxy-read-timeout: "3600"
spec:
  ingressClassName: nginx
  rules:
    - host: shop.example
      http:
        paths:
          - {path: /, pathType: Prefix, backend: {service: {name: app, port: {number: 3000}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: login, namespace: shop}
spec:
  ingressClassName: nginx
  rules:
    - host: shop.example
      http:
        paths:
          - {path: /login, pathType: Exact, backend: {service: {name: app, port: {number: 3000}}}}
