# Add these keys to the data of the controller's ConfigMap. They apply to every host that it serves.
http-snippet: |
  map $request_uri $ambiguous_path {
    "~*^[^?]*(/|\x5c|%2f|%5c)(\.|%2e){1,2}([/\x5c;?]|%[0-7]|$)" 1;
    "~*^[^?]*([#\x00-\x1f]|%[01]|%25([25]?%[346]|2[5ef]|5c))" 1;
    "~*^/?[^/?]*(//|[;\x5c]|%(2[5d-f]|3[0-9b]|[46][1-9a-f]|5[0-9acf]|7[0-9ae]))" 1;
  }
location-snippet: |
  if ($ambiguous_path) {
    return 400;
  }
  proxy_set_header X-Session-Id       "";
  proxy_set_header X-Session-User     "";
  proxy_set_header X-Session-Policy   "";
  proxy_set_header X-Original-URL     "";
  proxy_set_header X-Rewrite-URL      "";
