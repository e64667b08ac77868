apiVersion: v1
kind: Service
metadata:
  name: spillway
spec:
  ports:
    - name: http
      port: 8787
      targetPort: http
