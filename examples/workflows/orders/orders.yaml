# Nested loops and a branch.
#   cellflow run orders.yaml --input orders.jsonl --param limit=250
name: orders
inputs:
  id: string
  parcels: list
  member:
    type: bool
    default: false
params:
  limit: 100
nodes:
  parcel_totals:
    map: {parcel: parcels}
    nodes:
      priced:
        map: {line: parcel.lines}
        nodes:
          net:
            expr: line.qty * line.price
        yield: net
    yield: priced.sum()
  total:
    expr: parcel_totals.sum()
  route:
    branch:
      - when: total >= limit && !member
        yield: "'review'"
      - yield: "'approve'"
outputs:
  id: id
  total: total
  route: route
tests:
  - name: a large order is reviewed
    input: {id: A2, parcels: [{lines: [{qty: 10, price: 9}]}, {lines: [{qty: 3, price: 40}]}]}
    expect: {total: 210, route: review}
  - name: unless the limit is higher
    input: {id: A2, parcels: [{lines: [{qty: 21, price: 10}]}]}
    params: {limit: 250}
    expect: {route: approve}
