package system

import (
	"strconv"
	"time"

	"flotilla/api/token"
	"flotilla/cql/schema"
	"flotilla/cql/types"
	"flotilla/frontend/cluster"
)

// What clients are told, to choose their features by.
const (
	CQLVersion     = "3.4.7"
	ReleaseVersion = "5.0.0"
	Partitioner    = "Murmur3Partitioner"
)

var started = time.Now()

var nodeKeyspace = keyspaceDefinition{name: "system", tables: append([]tableDefinition{
	{`local (
		key text PRIMARY KEY, bootstrapped text, broadcast_address inet, broadcast_port int, cluster_name text,
		cql_version text, data_center text, gossip_generation int, host_id uuid, listen_address inet, listen_port int,
		native_protocol_version text, partitioner text, rack text, release_version text, rpc_address inet, rpc_port int,
		schema_version uuid, tokens set<text>, truncated_at map<uuid, blob>
	) WITH comment = 'this node'`, local},
	{`peers (
		peer inet PRIMARY KEY, data_center text, host_id uuid, preferred_ip inet, rack text, release_version text,
		rpc_address inet, schema_version uuid, tokens set<text>
	) WITH comment = 'the other nodes, without their ports'`, peers},
	{`peers_v2 (
		peer inet, peer_port int, data_center text, host_id uuid, native_address inet, native_port int, preferred_ip inet,
		preferred_port int, rack text, release_version text, schema_version uuid, tokens set<text>,
		PRIMARY KEY (peer, peer_port)
	) WITH comment = 'the other nodes'`, peersWithPorts},
	{`size_estimates (
		keyspace_name text, table_name text, range_start text, range_end text, mean_partition_size bigint,
		partitions_count bigint, PRIMARY KEY (keyspace_name, table_name, range_start, range_end)
	) WITH comment = 'the size of each table in the ranges that precede the tokens of this node'`, estimates},
	{`table_estimates (
		keyspace_name text, table_name text, range_type text, range_start text, range_end text, mean_partition_size bigint,
		partitions_count bigint, PRIMARY KEY (keyspace_name, table_name, range_type, range_start, range_end)
	) WITH comment = 'size_estimates, under its newer name'`, estimates},
	indexInfo,
}, viewBuildTables...)}

func local(v *view) []section {
	node := v.topology.Local()
	values := v.describeNode(node)
	values["bootstrapped"] = text("COMPLETED")
	values["broadcast_address"], values["broadcast_port"] = address(node.Peer), port(node.Peer)
	values["listen_address"], values["listen_port"] = address(node.Peer), port(node.Peer)
	values["cluster_name"] = text(v.topology.ClusterName())
	values["cql_version"] = text(CQLVersion)
	values["gossip_generation"] = integer(int(started.Unix()))
	values["native_protocol_version"] = text("5")
	values["partitioner"] = text("org.apache.cassandra.dht." + Partitioner)
	return []section{oneRow(values, text("local"))}
}

func peers(v *view) []section {
	sections := peersWithPorts(v)
	for i := range sections {
		sections[i].prefix = sections[i].prefix[:1]
	}
	return sections
}

func peersWithPorts(v *view) []section {
	self := v.topology.Local().ID
	var sections []section
	for _, node := range v.topology.Members() {
		if node.ID != self && node.Peer.IsValid() {
			sections = append(sections, oneRow(v.describeNode(node), address(node.Peer), port(node.Peer)))
		}
	}
	return sections
}

// describeNode reports this node's schema version for every node. A schema change returns only once all that are
// reachable have it, and some drivers would wait in vain for the others.
func (v *view) describeNode(node cluster.Member) row {
	tokens := make([]string, len(node.Tokens))
	for i, t := range node.Tokens {
		tokens[i] = formatToken(t)
	}
	version := v.stored.UUID()
	return row{
		"data_center":     text(node.Datacenter),
		"rack":            text(node.Rack),
		"host_id":         node.ID[:],
		"release_version": text(ReleaseVersion),
		"schema_version":  version[:],
		"tokens":          textSet(tokens),
		"rpc_address":     address(node.CQL),
		"rpc_port":        port(node.CQL),
		"native_address":  address(node.CQL),
		"native_port":     port(node.CQL),
	}
}

// estimates reports each range on one node only, so that a client can add up all the nodes' rows.
func estimates(v *view) []section {
	ring, self := NewRing(v.topology.Members()), v.topology.Local().ID
	var primary []token.Span
	for _, span := range v.partitions.Spans(token.Ring) {
		if owners := ring.Walk(span.End, 1); len(owners) == 1 && owners[0].ID == self {
			primary = append(primary, span)
		}
	}
	return perTable(v.keyspacesOf(v.stored), func(table *schema.Table) []row {
		rows := make([]row, len(primary))
		for i, span := range primary {
			partitions, bytes := v.topology.Estimate(table.ID, span)
			rows[i] = row{
				"range_type":          text("primary"),
				"range_start":         text(formatToken(span.Start)),
				"range_end":           text(formatToken(span.End)),
				"partitions_count":    types.EncodeBigint(partitions),
				"mean_partition_size": types.EncodeBigint(bytes / max(partitions, 1)),
			}
		}
		return rows
	})
}

func formatToken(t token.Token) string { return strconv.FormatInt(int64(t), 10) }
