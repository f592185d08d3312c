# A folder of flights, joined to their airports, with weekdays and totals by city. The flights are made up.
#   cellflow run flights.yaml --input months --result late=late.csv --result by_city=cities.csv
name: flights
inputs: {date: date, origin: string, delay: int}
tables:
  airports: {file: airports.csv, key: iata, columns: {city: string, zone: string}}
nodes:
  city: {expr: "airports[origin].city"}
keep: all
outputs:
  city: city
  weekday: "timestamp(date).strftime('%a', airports[origin].zone)"
results:
  late:
    where: delay > 180
    outputs: {origin: origin, delay: delay, place: "'%s:%d'.format([input_file, input_line])"}
  by_city:
    group_by: {city: city}
    totals: {flights: count(), minutes: sum(delay), worst: max(delay)}
    order_by: [-flights, city]
    limit: 10
tests:
  - name: the weekday is that at the airport
    input: {date: 2024-01-01T02:00:00Z, origin: SFO, delay: 0}
    expect: {city: San Francisco, weekday: Sun}
  - name: an unknown airport fails its flight
    input: {date: 2024-01-01, origin: XXX, delay: 0}
    error: has no key "XXX"
