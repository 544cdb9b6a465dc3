# A whole configuration, for `envoy -c envoy.yaml`. It has been run with Envoy 1.40.
# Envoy shows the gateway's own page for a 401 or a 403, and answers 503 without a page if the check fails.
static_resources:
  listeners:
    - address: {socket_address: {address: 0.0.0.0, port_value: 443}}
      filter_chains:
        - transport_socket:
            name: tls
            typed_config:
              "@type": type.googleapis.com/envoy.extensions.transport_sockets.tls.v3.DownstreamTlsContext
              common_tls_context:
                tls_certificates:
                  - {certificate_chain: {filename: /etc/tls/cert.pem}, private_key: {filename: /etc/tls/key.pem}}
          filters:
            - name: http
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
                stat_prefix: site
                use_remote_address: true
                upgrade_configs: [{upgrade_type: websocket}]
                # Some application servers read "_" or "." as "-".
                common_http_protocol_options: {headers_with_underscores_action: DROP_HEADER}
                early_header_mutation_extensions:
                  - name: drop-dots
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.http.early_header_mutation.header_mutation.v3.HeaderMutation
                      mutations: [{remove_on_match: {key_matcher: {contains: .}}}]

                http_filters:
                  - name: check
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.ext_authz.v3.ExtAuthz
                      status_on_error: {code: ServiceUnavailable}
                      allowed_headers:
                        patterns: [{exact: cookie}, {exact: accept}, {exact: upgrade}, {exact: x-requested-with}, {prefix: sec-fetch-}]
                      http_service:
                        # Unlike path_prefix, this leaves the browser's query out of the check.
                        # With the last slash the gateway answers 200. Envoy would take its usual 202 for a refusal.
                        path_override: /oauth2/auth/
                        server_uri: &gateway {uri: "http://gateway", cluster: gateway, timeout: 20s}
                        authorization_request: &request
                          headers_to_add: [{key: X-Forwarded-Uri, value: "%REQ(:PATH)%"}]
                        authorization_response: &response
                          # These replace the client's own.
                          allowed_upstream_headers: {patterns: [{prefix: x-auth-request-}, {prefix: x-session-}]}
                  - name: router
                    typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router}

                route_config:
                  request_headers_to_remove: [X-Original-URL, X-Rewrite-URL, X-Forwarded-Prefix]
                  request_headers_to_add:
                    - header: {key: X-Real-IP, value: "%DOWNSTREAM_REMOTE_ADDRESS_WITHOUT_PORT%"}
                      append_action: OVERWRITE_IF_EXISTS_OR_ADD
                  virtual_hosts:
                    - name: site
                      domains: ["*"]
                      routes:
                        # See "Ambiguous paths" in docs/gateways.md: the third pattern covers routes of one segment.
                        - match:
                            safe_regex:
                              regex: '(?i)(^[^?]*(/|\x5c|%2f|%5c)(\.|%2e){1,2}([/\x5c;?]|%[0-7]|$)|^[^?]*([#\x00-\x1f]|%[01]|%25([25]?%[346]|2[5ef]|5c))|^/?[^/?]*(//|[;\x5c]|%(2[5d-f]|3[0-9b]|[46][1-9a-f]|5[0-9acf]|7[0-9ae]))).*'
                          direct_response: {status: 400}
                          typed_per_filter_config: &unchecked
                            check: {"@type": &per-route type.googleapis.com/envoy.extensions.filters.http.ext_authz.v3.ExtAuthzPerRoute, disabled: true}
                        - match: {prefix: /oauth2/}
                          route: {cluster: gateway, timeout: 60s}
                          typed_per_filter_config: *unchecked
                        - match: {prefix: /admin, case_sensitive: false}
                          route: {cluster: app}
                          typed_per_filter_config:
                            check:
                              "@type": *per-route
                              check_settings:
                                http_service:
                                  path_override: /oauth2/auth/?allowed_groups=admins
                                  server_uri: *gateway
                                  authorization_request: *request
                                  authorization_response: *response
                        - match: {prefix: /billing, case_sensitive: false}
                          route: {cluster: app}
                          typed_per_filter_config:
                            check:
                              "@type": *per-route
                              check_settings:
                                http_service:
                                  path_override: /oauth2/auth/?max_age=300&acr_values=mfa
                                  server_uri: *gateway
                                  authorization_request: *request
                                  authorization_response: *response
                        - match: {prefix: /}
                          route: {cluster: app}

  clusters:
    - name: gateway
      type: STRICT_DNS
      load_assignment:
        cluster_name: gateway
        endpoints:
          - lb_endpoints:
              - endpoint: {address: {socket_address: {address: gateway-1, port_value: 4180}}}
              - endpoint: {address: {socket_address: {address: gateway-2, port_value: 4180}}}
    - name: app
      type: STRICT_DNS
      load_assignment:
        cluster_name: app
        endpoints:
          - lb_endpoints:
              - endpoint: {address: {socket_address: {address: app, port_value: 3000}}}

# The pattern of ambiguous paths is larger than Envoy allows by default.
layered_runtime:
  layers: [{name: static, static_layer: {re2.max_program_size.error_level: 1000}}]
