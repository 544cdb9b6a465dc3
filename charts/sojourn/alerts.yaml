# Prometheus rules for one installation. The chart fills in the three words in capitals.
groups:
  - name: sojourn.NAMESPACE.INSTALLATION
    rules:
      - alert: SojournNoAPI
        # Only an API has sojourn_streams_open.
        expr: |
          absent(sojourn_streams_open{namespace="NAMESPACE", job="INSTALLATION"}
            unless on (instance) sojourn_ready{namespace="NAMESPACE", job="INSTALLATION"} == 0)
        for: 2m
        labels: {severity: critical, namespace: "NAMESPACE", job: "INSTALLATION"}
        annotations:
          summary: No API replica is ready, or none reports metrics.
          runbook_url: RUNBOOK#sojournnoapi

      - alert: SojournUnavailable
        expr: |
          sum by (namespace, job) (rate(sojourn_http_requests_total{namespace="NAMESPACE", job="INSTALLATION", code="503"}[5m]))
            / sum by (namespace, job) (rate(sojourn_http_requests_total{namespace="NAMESPACE", job="INSTALLATION"}[5m]))
            > 0.01
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: More than 1% of requests get 503.
          runbook_url: RUNBOOK#sojournunavailable

      - alert: SojournOperationFailing
        # Logins and logouts can be under 1% of all requests, so each operation is also judged alone.
        expr: |
          sum by (namespace, job, operation) (rate(sojourn_http_requests_total{namespace="NAMESPACE", job="INSTALLATION", code="503"}[5m]))
            / sum by (namespace, job, operation) (rate(sojourn_http_requests_total{namespace="NAMESPACE", job="INSTALLATION"}[5m]))
            > 0.1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: More than 10% of {{ $labels.operation }} requests get 503.
          runbook_url: RUNBOOK#sojournoperationfailing

      - alert: SojournSlow
        # The threshold is the edge of a bucket, so it does not depend on interpolation.
        expr: |
          histogram_quantile(0.99, sum by (namespace, job, operation, le) (rate(sojourn_http_request_duration_seconds_bucket{
            namespace="NAMESPACE", job="INSTALLATION", operation=~"validateSession|forwardAuth|createSession"}[5m]))) > 0.256
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: More than 1% of {{ $labels.operation }} requests take over a quarter of a second.
          runbook_url: RUNBOOK#sojournslow

      - alert: SojournConnectionsNearLimit
        expr: |
          max by (namespace, job, listener) (sojourn_connections_open{namespace="NAMESPACE", job="INSTALLATION"}
            / sojourn_connections_limit{namespace="NAMESPACE", job="INSTALLATION"}) > 0.9
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A pod's {{ $labels.listener }} listener holds more than 90% of the connections that it may.
          runbook_url: RUNBOOK#sojournconnectionsnearlimit

      - alert: SojournKeysFileBad
        expr: |
          max by (namespace, job) (sojourn_api_keys_file_bad{namespace="NAMESPACE", job="INSTALLATION"}) == 1
        labels: {severity: critical}
        annotations:
          summary: The keys file cannot be used, so removed keys still work and a new pod cannot start.
          runbook_url: RUNBOOK#sojournkeysfilebad

      - alert: SojournIssuerUnreachable
        expr: |
          max by (namespace, job, issuer) (sojourn_api_issuer_bad{namespace="NAMESPACE", job="INSTALLATION"}) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The keys of issuer {{ $labels.issuer }} cannot be fetched.
          runbook_url: RUNBOOK#sojournissuerunreachable

      - alert: SojournTLSFileBad
        expr: |
          max by (namespace, job, file) (sojourn_tls_file_bad{namespace="NAMESPACE", job="INSTALLATION"}) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The TLS file {{ $labels.file }} cannot be used.
          runbook_url: RUNBOOK#sojourntlsfilebad

      - alert: SojournCertificateExpiring
        expr: |
          min by (namespace, job) (sojourn_tls_certificate_expiry_timestamp_seconds{namespace="NAMESPACE", job="INSTALLATION"}) - time() < 7 * 86400
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The certificate of the API, the gateway or the console expires within a week.
          runbook_url: RUNBOOK#sojourncertificateexpiring

      - alert: SojournNoGateway
        # The chart leaves this out without a gateway. A console has the gateway's metrics too, and a listener of its own name.
        expr: |
          absent(sojourn_gateway_streams_open{namespace="NAMESPACE", job="INSTALLATION"}
            unless on (instance) sojourn_connections_limit{namespace="NAMESPACE", job="INSTALLATION", listener="console"}
            unless on (instance) sojourn_ready{namespace="NAMESPACE", job="INSTALLATION"} == 0)
        for: 2m
        labels: {severity: critical, namespace: "NAMESPACE", job: "INSTALLATION"}
        annotations:
          summary: No gateway replica is ready, or none reports metrics.
          runbook_url: RUNBOOK#sojournnogateway

      - alert: SojournGatewayUnavailable
        expr: |
          sum by (namespace, job) (rate(sojourn_gateway_checks_total{namespace="NAMESPACE", job="INSTALLATION", result="unavailable"}[5m])
              unless on (instance) last_over_time(sojourn_connections_limit{namespace="NAMESPACE", job="INSTALLATION", listener="console"}[5m]))
            / sum by (namespace, job) (rate(sojourn_gateway_checks_total{namespace="NAMESPACE", job="INSTALLATION"}[5m])
              unless on (instance) last_over_time(sojourn_connections_limit{namespace="NAMESPACE", job="INSTALLATION", listener="console"}[5m]))
            > 0.01
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: More than 1% of the gateway's checks get 503.
          runbook_url: RUNBOOK#sojourngatewayunavailable

      - alert: SojournProviderFailing
        # The first half is for a busy site, where most requests fail. The second is for a quiet one, where
        # requests are minutes apart and none succeeds. Neither counts "refused", which any forged callback causes.
        # The gateway and the console each have a client at the provider, so they are judged apart, by their listener's name.
        expr: |
          sum by (namespace, job, listener, operation) (increase(sojourn_gateway_provider_requests_total{namespace="NAMESPACE", job="INSTALLATION", result="failed"}[5m])
                * ignoring (operation, result, listener) group_left (listener) sgn(last_over_time(sojourn_connections_limit{namespace="NAMESPACE", job="INSTALLATION", listener=~"gateway|console"}[5m])))
              > sum by (namespace, job, listener, operation) (increase(sojourn_gateway_provider_requests_total{namespace="NAMESPACE", job="INSTALLATION", result="ok"}[5m])
                * ignoring (operation, result, listener) group_left (listener) sgn(last_over_time(sojourn_connections_limit{namespace="NAMESPACE", job="INSTALLATION", listener=~"gateway|console"}[5m])))
            or (sum by (namespace, job, listener, operation) (increase(sojourn_gateway_provider_requests_total{namespace="NAMESPACE", job="INSTALLATION", result="failed"}[15m])
                * ignoring (operation, result, listener) group_left (listener) sgn(last_over_time(sojourn_connections_limit{namespace="NAMESPACE", job="INSTALLATION", listener=~"gateway|console"}[15m]))) > 0
              unless sum by (namespace, job, listener, operation) (increase(sojourn_gateway_provider_requests_total{namespace="NAMESPACE", job="INSTALLATION", result="ok"}[15m])
                * ignoring (operation, result, listener) group_left (listener) sgn(last_over_time(sojourn_connections_limit{namespace="NAMESPACE", job="INSTALLATION", listener=~"gateway|console"}[15m]))) > 0)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.listener }}'s {{ $labels.operation }} requests to the provider fail.
          runbook_url: RUNBOOK#sojournproviderfailing

      - alert: SojournProviderUnreachable
        # A gateway fetches the keys every minute, so this needs no user.
        expr: |
          max by (namespace, job) (sojourn_gateway_issuer_keys_bad{namespace="NAMESPACE", job="INSTALLATION"}) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A gateway or a console cannot fetch the provider's keys, and a new pod cannot start.
          runbook_url: RUNBOOK#sojournproviderunreachable

      - alert: SojournCookieSecretFileBad
        expr: |
          max by (namespace, job) (sojourn_gateway_secret_file_bad{namespace="NAMESPACE", job="INSTALLATION"}) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The cookie secret file cannot be used, so removed secrets still work and a new pod cannot start.
          runbook_url: RUNBOOK#sojourncookiesecretfilebad

      - alert: SojournNoJanitor
        expr: |
          time() - max by (namespace, job) (sojourn_janitor_last_run_timestamp_seconds{namespace="NAMESPACE", job="INSTALLATION"}) > 120
            or absent(sojourn_janitor_last_run_timestamp_seconds{namespace="NAMESPACE", job="INSTALLATION"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No janitor is at work, so expired sessions get no end event.
          runbook_url: RUNBOOK#sojournnojanitor

      - alert: SojournReapingLate
        expr: max by (namespace, job) (sojourn_schedule_overdue_seconds{namespace="NAMESPACE", job="INSTALLATION"}) > 60
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Expired sessions wait more than a minute to be reaped.
          runbook_url: RUNBOOK#sojournreapinglate

      - alert: SojournBacklogAtRisk
        # The log drops its oldest events, for age or for size, so the unread share shows how near a loss is.
        expr: |
          sum by (namespace, job, subscription) (sojourn_subscription_backlog_events{namespace="NAMESPACE", job="INSTALLATION"})
            / on (namespace, job) group_left () sum by (namespace, job) (sojourn_log_events{namespace="NAMESPACE", job="INSTALLATION"})
            > 0.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Subscription {{ $labels.subscription }} has yet to read more than half of the log.
          runbook_url: RUNBOOK#sojournbacklogatrisk

      - alert: SojournEventsLost
        expr: |
          max by (namespace, job, subscription) (max_over_time(sojourn_subscription_lost_events{namespace="NAMESPACE", job="INSTALLATION"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Events were dropped before subscription {{ $labels.subscription }} read them.
          runbook_url: RUNBOOK#sojourneventslost

      - alert: SojournWebhookFailing
        expr: |
          sum by (namespace, job, webhook) (rate(sojourn_webhook_deliveries_total{namespace="NAMESPACE", job="INSTALLATION", result="error"}[5m]))
            / sum by (namespace, job, webhook) (rate(sojourn_webhook_deliveries_total{namespace="NAMESPACE", job="INSTALLATION"}[5m]))
            > 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: More than 10% of the posts to webhook {{ $labels.webhook }} fail.
          runbook_url: RUNBOOK#sojournwebhookfailing

      - alert: SojournWebhookDisabled
        expr: |
          max by (namespace, job, webhook) (sojourn_webhook_disabled{namespace="NAMESPACE", job="INSTALLATION"}) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Webhook {{ $labels.webhook }} answered 410, and gets no more events.
          runbook_url: RUNBOOK#sojournwebhookdisabled

      - alert: SojournWebhookEventsSetAside
        # The janitor's first retries come within the waiting time.
        expr: |
          max by (namespace, job, webhook) (sojourn_webhook_set_aside_events{namespace="NAMESPACE", job="INSTALLATION"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Webhook {{ $labels.webhook }} keeps refusing {{ $value }} events, and accepts others.
          runbook_url: RUNBOOK#sojournwebhookeventssetaside

      - alert: SojournWebhookEventsLost
        expr: |
          sum by (namespace, job, webhook) (increase(sojourn_webhook_lost_events_total{namespace="NAMESPACE", job="INSTALLATION"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Events were dropped before webhook {{ $labels.webhook }} took them.
          runbook_url: RUNBOOK#sojournwebhookeventslost

      - alert: SojournRedisNearlyFull
        expr: |
          max by (job) (sojourn_redis_memory_used_bytes{namespace="NAMESPACE", job="INSTALLATION"}
            / (sojourn_redis_memory_max_bytes{namespace="NAMESPACE", job="INSTALLATION"} > 0)) > 0.9
            or on () max by (store) (sojourn_operator_store_memory_used_ratio{store_namespace="NAMESPACE", store="INSTALLATION"}) > 0.9
        for: 5m
        labels: {severity: warning, namespace: "NAMESPACE"}
        annotations:
          summary: A Redis primary has used more than 90% of its memory limit.
          runbook_url: RUNBOOK#sojournredisnearlyfull

      - alert: SojournRedisFull
        expr: |
          sum by (job) (rate(sojourn_http_store_errors_total{namespace="NAMESPACE", job="INSTALLATION", cause="memory_full"}[2m])) > 0
            or on () max by (store) (sojourn_operator_store_memory_full{store_namespace="NAMESPACE", store="INSTALLATION"}) == 1
        for: 1m
        labels: {severity: critical, namespace: "NAMESPACE"}
        annotations:
          summary: A Redis primary is full, and refuses logins.
          runbook_url: RUNBOOK#sojournredisfull

      - alert: SojournRedisEvicting
        expr: |
          sum by (namespace, job) (increase(sojourn_evicted_keys_total{namespace="NAMESPACE", job="INSTALLATION"}[15m])) > 0
            or max by (namespace, job) (increase(sojourn_redis_evicted_keys_total{namespace="NAMESPACE", job="INSTALLATION"}[15m])) > 0
        labels: {severity: critical}
        annotations:
          summary: Redis is evicting keys, so sessions end early and locks can vanish.
          runbook_url: RUNBOOK#sojournredisevicting

      - alert: SojournRedisLostData
        # The operator also knows of a wipe that happened while no service ran.
        expr: |
          max by (namespace, job, kind) (increase(sojourn_redis_lost_partitions_total{namespace="NAMESPACE", job="INSTALLATION"}[15m])) > 0
            or on (kind) label_replace(
              time() - max by (store) (sojourn_operator_store_last_wipe_timestamp_seconds{store_namespace="NAMESPACE", store="INSTALLATION"} > 0) < 900,
              "kind", "wipe", "", "")
        labels: {severity: critical, namespace: "NAMESPACE"}
        annotations:
          summary: Redis lost acknowledged writes in a {{ $labels.kind }}.
          runbook_url: RUNBOOK#sojournredislostdata

      - alert: SojournEndingsAppliedAgain
        # A partition's series begins at 1, which increase() does not see. So a new series counts too.
        expr: |
          count by (namespace, job) (count by (namespace, job, partition) (
            increase(sojourn_recovery_repairs_total{namespace="NAMESPACE", job="INSTALLATION"}[15m]) > 0
              or sojourn_recovery_repairs_total{namespace="NAMESPACE", job="INSTALLATION"}
                unless last_over_time(sojourn_recovery_repairs_total{namespace="NAMESPACE", job="INSTALLATION"}[1h] offset 15m)))
        labels: {severity: warning}
        annotations:
          summary: Redis lost logouts or locks in {{ $value }} partitions, and they were applied again.
          runbook_url: RUNBOOK#sojournendingsappliedagain

      - alert: SojournEndingsLost
        expr: |
          count by (namespace, job) (count by (namespace, job, partition) (
            increase(sojourn_recovery_unnamed_losses_total{namespace="NAMESPACE", job="INSTALLATION"}[15m]) > 0
              or sojourn_recovery_unnamed_losses_total{namespace="NAMESPACE", job="INSTALLATION"}
                unless last_over_time(sojourn_recovery_unnamed_losses_total{namespace="NAMESPACE", job="INSTALLATION"}[1h] offset 15m)))
        labels: {severity: critical}
        annotations:
          summary: Redis lost logouts or locks that no process remembers, so the older sessions of {{ $value }} partitions were ended.
          runbook_url: RUNBOOK#sojournendingslost

      - alert: SojournEndingsNotShared
        expr: |
          count by (namespace, job) (sojourn_recovery_subscribed{namespace="NAMESPACE", job="INSTALLATION"} == 0
            and on (instance) sojourn_ready{namespace="NAMESPACE", job="INSTALLATION"} == 1)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Some processes do not hear of the others' logouts and locks, and could not apply them again after a failover.
          runbook_url: RUNBOOK#sojournendingsnotshared

      - alert: SojournRedisClockStepped
        expr: |
          max by (namespace, job, direction) (increase(sojourn_redis_clock_steps_total{namespace="NAMESPACE", job="INSTALLATION"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Redis's clock stepped {{ $labels.direction }}, which moves the end of every session and lock.
          runbook_url: RUNBOOK#sojournredisclockstepped

      - alert: SojournSessionsLost
        expr: |
          sum by (namespace, job) (increase(sojourn_sessions_ended_total{namespace="NAMESPACE", job="INSTALLATION", reason=~"lost|unindexed"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Sessions ended because their keys were missing from Redis.
          runbook_url: RUNBOOK#sojournsessionslost

      - alert: SojournEndEventsMissed
        expr: |
          sum by (namespace, job) (increase(sojourn_janitor_late_scans_total{namespace="NAMESPACE", job="INSTALLATION"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Some anonymous sessions may have ended without an end event.
          runbook_url: RUNBOOK#sojournendeventsmissed

      # The rest come from the operator, which names the store's namespace in a label of its own.
      - alert: SojournRedisMayEvict
        # Without an operator, the services tell of the primaries.
        expr: |
          max by (store) (sojourn_operator_store_evicting{store_namespace="NAMESPACE", store="INSTALLATION"}) == 1
            or on () max by (job) (sojourn_redis_may_evict{namespace="NAMESPACE", job="INSTALLATION"}) == 1
        for: 15m
        labels: {severity: warning, namespace: "NAMESPACE"}
        annotations:
          summary: A Redis node evicts keys when its memory is full. Without allowEviction it is not served.
          runbook_url: RUNBOOK#sojournredismayevict

      - alert: SojournStoreNotReady
        expr: max by (store) (sojourn_operator_store_ready{store_namespace="NAMESPACE", store="INSTALLATION"}) == 0
        for: 5m
        labels: {severity: warning, namespace: "NAMESPACE"}
        annotations:
          summary: SessionStore {{ $labels.store }} is not Ready.
          runbook_url: RUNBOOK#sojournstorenotready

      - alert: SojournStoreMismatched
        expr: |
          max by (store) (sojourn_operator_store_mismatched{store_namespace="NAMESPACE", store="INSTALLATION"}) == 1
        for: 10m
        labels: {severity: warning, namespace: "NAMESPACE"}
        annotations:
          summary: SessionStore {{ $labels.store }} does not describe the store that the services use.
          runbook_url: RUNBOOK#sojournstoremismatched

      - alert: SojournNoOperator
        # The chart leaves this out without a SessionStore.
        expr: |
          absent(sojourn_operator_store_watched{store_namespace="NAMESPACE", store="INSTALLATION"})
            and absent(sojourn_operator_store_ready{store_namespace="NAMESPACE", store="INSTALLATION"})
        for: 10m
        labels: {severity: warning, namespace: "NAMESPACE"}
        annotations:
          summary: No operator reports on SessionStore {{ $labels.store }}, so its status may be stale.
          runbook_url: RUNBOOK#sojournnooperator

      - alert: SojournPolicyNotReady
        expr: max by (store, policy) (sojourn_operator_policy_ready{store_namespace="NAMESPACE", store="INSTALLATION"}) == 0
        for: 15m
        labels: {severity: warning, namespace: "NAMESPACE"}
        annotations:
          summary: SessionPolicy {{ $labels.policy }} is not Ready.
          runbook_url: RUNBOOK#sojournpolicynotready
