# Three nodes for development. They ask for no login, so their ports are published on loopback only.
# A driver on the host cannot reach the containers' own addresses, so each node advertises its published one.
name: flotilla

x-node: &node
  image: ${IMAGE:-flotilla:dev}
  command: [serve, --listen-all, --insecure, --join, "node1,node2,node3"]
  restart: unless-stopped
  stop_grace_period: 1m
  cap_drop: [ALL]
  mem_limit: 1g
  healthcheck:
    test: [CMD, flotilla, status]
    interval: 5s

services:
  node1:
    <<: *node
    environment:
      FLOTILLA_LISTEN: node1
      FLOTILLA_ADVERTISE: 127.0.0.1:9042
      FLOTILLA_ADVERTISE_GRPC: 127.0.0.1:9043
    ports: ["127.0.0.1:9042:9042", "127.0.0.1:9043:9043", "127.0.0.1:9044:9044"]
    volumes: ["node1:/var/lib/flotilla"]
  node2:
    <<: *node
    environment:
      FLOTILLA_LISTEN: node2
      FLOTILLA_ADVERTISE: ${CQL2:-127.0.0.1:9052}
      FLOTILLA_ADVERTISE_GRPC: 127.0.0.1:9053
    ports: ["${CQL2:-127.0.0.1:9052}:9042", "127.0.0.1:9053:9043", "127.0.0.1:9054:9044"]
    volumes: ["node2:/var/lib/flotilla"]
  node3:
    <<: *node
    environment:
      FLOTILLA_LISTEN: node3
      FLOTILLA_ADVERTISE: ${CQL3:-127.0.0.1:9062}
      FLOTILLA_ADVERTISE_GRPC: 127.0.0.1:9063
    ports: ["${CQL3:-127.0.0.1:9062}:9042", "127.0.0.1:9063:9043", "127.0.0.1:9064:9044"]
    volumes: ["node3:/var/lib/flotilla"]

volumes:
  node1:
  node2:
  node3:
