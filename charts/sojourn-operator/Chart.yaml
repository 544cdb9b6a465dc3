apiVersion: v2
name: sojourn-operator
description: Keeps Redis nodes and session policies right for Sojourn
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.29.0-0"
home: https://github.com/sojourn-sessions/sojourn
keywords: [sessions, redis, valkey, operator]
