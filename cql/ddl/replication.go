package ddl

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"flotilla/cql/cqlerr"
	"flotilla/cql/schema"
	"flotilla/cql/types"
)

// maxReplicas is the size of every range's Raft group.
const maxReplicas = 3

const replicationFactor = "replication_factor"

const exampleReplication = "{'class': 'SimpleStrategy', 'replication_factor': 3}"

// setReplication replaces the keyspace's setting. What is left unsaid is taken from the old one, if there is one.
func (c *change) setReplication(keyspace *schema.Keyspace, typed map[string]string) error {
	factors := maps.Clone(typed)
	delete(factors, "class")
	class := qualify(schema.StrategyPackage, typed["class"])
	var err error
	switch {
	case typed["class"] == "":
		err = cqlerr.Configf("Missing replication strategy class: write, for example, %s", exampleReplication)
	case class == schema.SimpleStrategy:
		err = completeSimple(keyspace, factors)
	case class == schema.NetworkTopologyStrategy:
		err = c.completeByDatacenter(keyspace, factors)
	case class == schema.LocalStrategy:
		err = cqlerr.Invalidf("LocalStrategy is reserved for system keyspaces: use SimpleStrategy or NetworkTopologyStrategy")
	default:
		err = cqlerr.Configf("Unable to find replication strategy class '%s': use SimpleStrategy or NetworkTopologyStrategy", class)
	}
	if err != nil {
		return err
	}

	total := 0
	for _, place := range slices.Sorted(maps.Keys(factors)) {
		factor, err := strconv.ParseInt(factors[place], 10, 32)
		if err != nil || factor < 0 {
			return cqlerr.Configf("A replication factor must be a whole number from 0 to %d, not '%s'", maxReplicas, factors[place])
		}
		total += int(factor)
		c.warnOfTooFewNodes(keyspace.Name, place, int(factor))
	}
	switch {
	case total > maxReplicas:
		return cqlerr.Configf("Keyspace %s asks for %d replicas in all, and Flotilla keeps at most %d. Use replication = %s",
			keyspace.Name, total, maxReplicas, suggestReplication(class, factors))
	case total == 0 && class == schema.NetworkTopologyStrategy:
		return cqlerr.Configf("At least one datacenter must have a replica")
	}
	factors["class"] = class
	keyspace.Replication, keyspace.Replicas = factors, max(total, 1)
	return nil
}

func completeSimple(keyspace *schema.Keyspace, factors map[string]string) error {
	for _, name := range slices.Sorted(maps.Keys(factors)) {
		if name != replicationFactor {
			return cqlerr.Configf("Unrecognized strategy option {%s} passed to SimpleStrategy for keyspace %s: it takes only %s",
				name, keyspace.Name, replicationFactor)
		}
	}
	if len(factors) == 0 {
		factors[replicationFactor] = previousFactor(keyspace)
	}
	return nil
}

// completeByDatacenter turns replication_factor into a factor for each datacenter that has none.
func (c *change) completeByDatacenter(keyspace *schema.Keyspace, factors map[string]string) error {
	shared, expand := factors[replicationFactor]
	if len(factors) == 0 {
		shared, expand = previousFactor(keyspace), true
	}
	delete(factors, replicationFactor)
	datacenters := slices.Sorted(maps.Keys(c.Nodes))
	for _, name := range slices.Sorted(maps.Keys(factors)) {
		if c.Nodes[name] == 0 {
			return cqlerr.Configf("Unrecognized strategy option {%s} passed to NetworkTopologyStrategy for keyspace %s: "+
				"the datacenters are %s", name, keyspace.Name, strings.Join(datacenters, ", "))
		}
	}
	for _, datacenter := range datacenters {
		if _, typed := factors[datacenter]; expand && !typed {
			// As in Cassandra, replication_factor never changes a datacenter that has a factor already.
			factor, had := keyspace.Replication[datacenter]
			if !had {
				factor = shared
			}
			factors[datacenter] = factor
		}
	}
	maps.DeleteFunc(factors, func(_, factor string) bool { return factor == "0" })
	return nil
}

func previousFactor(keyspace *schema.Keyspace) string {
	if factor, ok := keyspace.Replication[replicationFactor]; ok {
		return factor
	}
	return "1"
}

func (c *change) warnOfTooFewNodes(keyspace, place string, factor int) {
	nodes, where := c.Nodes[place], " for datacenter "+place
	if place == replicationFactor {
		nodes, where = 0, ""
		for _, count := range c.Nodes {
			nodes += count
		}
	}
	if factor > nodes {
		c.warn("Your replication factor %d for keyspace %s is higher than the number of nodes %d%s", factor, keyspace, nodes, where)
	}
}

// suggestReplication deals the replicas that there are among the datacenters that were asked for.
func suggestReplication(class string, factors map[string]string) string {
	places := slices.Sorted(maps.Keys(factors))
	places = places[:min(len(places), maxReplicas)]
	var suggestion strings.Builder
	suggestion.WriteString("{'class': '" + strings.TrimPrefix(class, schema.StrategyPackage) + "'")
	for i, place := range places {
		share := (maxReplicas + len(places) - 1 - i) / len(places)
		suggestion.WriteString(", " + types.QuoteString(place) + ": " + strconv.Itoa(share))
	}
	return suggestion.String() + "}"
}

// qualify puts a Java class name that has no package into the given one.
func qualify(javaPackage, class string) string {
	if strings.Contains(class, ".") {
		return class
	}
	return javaPackage + class
}
