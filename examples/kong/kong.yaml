_format_version: "3.0"
services:
  - name: tools
    url: http://tools:8000
    retries: 0 # A receipt admits one call, and Kong would otherwise send a failed one again.
    routes:
      - name: mcp
        paths: [/mcp]
        strip_path: false
        response_buffering: false # MCP answers may be streams.
    plugins:
      - name: stalwart
        config:
          router_url: http://stalwart:8700
          api_token: "{vault://env/qls-api-key}" # Kong reads QLS_API_KEY.
          agent: desk
