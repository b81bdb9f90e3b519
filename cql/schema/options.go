package schema

import (
	"strconv"

	"flotilla/cql/types"
)

// OptionValue is a table option as Cassandra shows it: Text for a scalar, without quotes, or else Map.
type OptionValue struct {
	Text string            `json:"text,omitempty"`
	Map  map[string]string `json:"map,omitempty"`
}

// Option describes one of the options that follow WITH in CREATE TABLE.
type Option struct {
	Name string
	// Type is that of the option's column in system_schema.tables.
	Type    *types.Type
	Default OptionValue
}

// The two options that Flotilla acts on. Table has a field for each.
const (
	OptionDefaultTTL = "default_time_to_live"
	OptionGCGrace    = "gc_grace_seconds"
)

// DefaultGCGraceSeconds is ten days, as in Cassandra.
const DefaultGCGraceSeconds = 864000

// MaxTTLSeconds is twenty years, as in Cassandra.
const MaxTTLSeconds = 20 * 365 * 24 * 60 * 60

var (
	textMap = &types.Type{Kind: types.KindMap, Params: []*types.Type{types.Text, types.Text}, Frozen: true}
	blobMap = &types.Type{Kind: types.KindMap, Params: []*types.Type{types.Text, types.Blob}, Frozen: true}
)

// TableOptions lists every table option, in the order in which DESCRIBE prints them.
var TableOptions = []Option{
	{"additional_write_policy", types.Text, OptionValue{Text: "99p"}},
	{"allow_auto_snapshot", types.Boolean, OptionValue{Text: "true"}},
	{"bloom_filter_fp_chance", types.Double, OptionValue{Text: "0.01"}},
	{"caching", textMap, OptionValue{Map: map[string]string{"keys": "ALL", "rows_per_partition": "NONE"}}},
	{"cdc", types.Boolean, OptionValue{Text: "false"}},
	{"comment", types.Text, OptionValue{}},
	{"compaction", textMap, OptionValue{Map: map[string]string{
		"class":         "org.apache.cassandra.db.compaction.SizeTieredCompactionStrategy",
		"max_threshold": "32",
		"min_threshold": "4",
	}}},
	{"compression", textMap, OptionValue{Map: map[string]string{
		"chunk_length_in_kb": "16",
		"class":              "org.apache.cassandra.io.compress.LZ4Compressor",
	}}},
	{"memtable", types.Text, OptionValue{Text: "default"}},
	{"crc_check_chance", types.Double, OptionValue{Text: "1.0"}},
	{OptionDefaultTTL, types.Int, OptionValue{Text: "0"}},
	{"extensions", blobMap, OptionValue{}},
	{OptionGCGrace, types.Int, OptionValue{Text: strconv.Itoa(DefaultGCGraceSeconds)}},
	{"incremental_backups", types.Boolean, OptionValue{Text: "true"}},
	{"max_index_interval", types.Int, OptionValue{Text: "2048"}},
	{"memtable_flush_period_in_ms", types.Int, OptionValue{Text: "0"}},
	{"min_index_interval", types.Int, OptionValue{Text: "128"}},
	{"read_repair", types.Text, OptionValue{Text: "BLOCKING"}},
	{"speculative_retry", types.Text, OptionValue{Text: "99p"}},
}

// FindOption returns the table option with that name.
func FindOption(name string) (Option, bool) {
	for _, option := range TableOptions {
		if option.Name == name {
			return option, true
		}
	}
	return Option{}, false
}

// Option returns the value of one of TableOptions: the one that was set, or else its default.
func (t *Table) Option(name string) OptionValue {
	switch name {
	case OptionDefaultTTL:
		return OptionValue{Text: strconv.Itoa(int(t.DefaultTTLSeconds))}
	case OptionGCGrace:
		return OptionValue{Text: strconv.Itoa(int(t.GCGraceSeconds))}
	}
	if value, ok := t.Options[name]; ok {
		return value
	}
	option, _ := FindOption(name)
	return option.Default
}
