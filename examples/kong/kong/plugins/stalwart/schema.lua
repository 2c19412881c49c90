local typedefs = require "kong.db.schema.typedefs"

return {
  name = "stalwart",
  fields = {
    { protocols = typedefs.protocols_http },
    { config = {
      type = "record",
      fields = {
        { router_url = typedefs.url { required = true } },
        { api_token = { type = "string", required = true, referenceable = true } },
        -- Whose catalogue and rules check a call that has no receipt.
        { agent = { type = "string", required = true } },
        -- In milliseconds.
        { timeout = { type = "integer", default = 5000, gt = 0 } },
      },
    } },
  },
}
