openapi: 3.1.0
info: { title: Orders, version: "1" }
servers:
  - url: https://shop.example/v1
security:
  - token: []
paths:
  /orders/{order_id}:
    parameters:
      - { name: order_id, in: path, required: true, schema: { type: string } }
    get:
      operationId: get_order
      summary: Look up an order
    patch:
      operationId: update_order
      summary: Change an order's delivery date or note
      requestBody:
        required: true
        content:
          application/json:
            schema: { $ref: "#/components/schemas/Order" }
  /orders/{order_id}/invoice:
    get:
      operationId: get_invoice
      parameters:
        - $ref: billing.yaml#/parameters/OrderId
components:
  securitySchemes:
    token: { type: http, scheme: bearer }
  schemas:
    Order:
      type: object
      properties:
        status: { type: string, readOnly: true }
        deliver_on: { type: string, format: date }
        note: { type: [string, "null"] }
