# Model-labelled: a model wrote these requests, and what is expected of each.
cases:
  - request: show order 1001
    expect: {status: READY, steps: [{action: get_order, args: {order_id: 1001}}]}
  - request: where is order 1005?
    expect: {status: READY, steps: [{action: get_order, args: {order_id: 1005}}]}
  - request: find the customer Ann
    expect: {status: READY, steps: [{action: find_customers, args: {name: Ann}}]}
  - request: find customer Omar Haddad
    expect: {status: READY, steps: [{action: find_customers, args: {name: Omar Haddad}}]}
  - request: list the orders of customer 4
    expect: {status: READY, steps: [{action: list_orders, args: {customer_id: 4}}]}
  - request: show product 10
    expect: {status: READY, steps: [{action: get_product, args: {product_id: 10}}]}
  - request: read the inbox
    expect: {status: READY, steps: [{action: read_inbox, args: {}}]}
  - request: cancel order 1006
    expect: {status: READY, steps: [{action: cancel_order, args: {order_id: 1006}}]}
  - request: cancel order 1008, then show order 1009
    expect:
      status: READY
      steps: [{action: cancel_order, args: {order_id: 1008}}, {action: get_order, args: {order_id: 1009}}]
  - request: return item 201 from order 1001
    expect: {status: READY, steps: [{action: return_item, args: {order_id: 1001, item_id: 201}}]}
  - request: refund $20 on order 1001
    expect: {status: READY, steps: [{action: refund, args: {order_id: 1001, amount: 20}}]}
  - request: change the address of order 1006 to "12 Park Row, Leeds"
    expect:
      status: READY
      steps: [{action: change_address, args: {order_id: 1006, address: "12 Park Row, Leeds"}}]
  - request: refund order 1002
    expect: {status: PENDING, questions: [amount]}
  - request: what's the weather?
    expect: {no_action: true}
  - request: don't cancel order 1006
    expect: {no_action: true}
  - dialogue: ["cancel an order", "1007"]
    expect: {status: READY, steps: [{action: cancel_order, args: {order_id: 1007}}]}
