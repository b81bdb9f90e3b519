package ddl

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"flotilla/cql/cqlerr"
	"flotilla/cql/schema"
	"flotilla/cql/syntax"
	"flotilla/cql/types"
)

// The least that Cassandra's Bloom filters can give. A table with less could not be restored there.
const minBloomFilterChance = 6.71e-5

// setOptions checks a WITH clause and stores it in table, in the form in which Cassandra shows it.
func setOptions(table *schema.Table, properties []syntax.Property) error {
	options := map[string]schema.OptionValue{}
	maps.Copy(options, table.Options)
	table.Options = options
	for _, property := range properties {
		if err := setOption(table, property); err != nil {
			return err
		}
	}
	integer := func(name string) int { number, _ := strconv.Atoi(table.Option(name).Text); return number }
	if least, most := integer("min_index_interval"), integer("max_index_interval"); least < 1 || most < least {
		return cqlerr.Configf("min_index_interval (%d) must be from 1 to max_index_interval (%d)", least, most)
	}
	if len(options) == 0 {
		table.Options = nil
	}
	return nil
}

func setOption(table *schema.Table, property syntax.Property) error {
	option, known := schema.FindOption(property.Name)
	if !known {
		return cqlerr.Syntaxf("Unknown property '%s': DESCRIBE TABLE shows the options that a table has", property.Name)
	}
	var value schema.OptionValue
	var err error
	switch option.Type.Kind {
	case types.KindInt:
		return setIntegerOption(table, property)
	case types.KindBoolean:
		var on bool
		on, err = booleanProperty(property)
		value.Text = strconv.FormatBool(on)
	case types.KindDouble:
		value.Text, err = chanceOption(property)
	case types.KindText:
		value.Text, err = textOption(property)
	default:
		value.Map, err = mapOption(property)
	}
	putOption(table, option.Name, value)
	return err
}

// putOption leaves defaults out, so that tables which look the same are the same.
func putOption(table *schema.Table, name string, value schema.OptionValue) {
	delete(table.Options, name)
	if fallback := table.Option(name); value.Text != fallback.Text || !maps.Equal(value.Map, fallback.Map) {
		table.Options[name] = value
	}
}

func setIntegerOption(table *schema.Table, property syntax.Property) error {
	number, err := integerProperty(property)
	switch {
	case err != nil:
		return err
	case number < 0:
		return cqlerr.Configf("%s must be greater than or equal to 0 (got %d)", property.Name, number)
	case property.Name == schema.OptionDefaultTTL && number > schema.MaxTTLSeconds:
		return cqlerr.Configf("%s must be less than or equal to %d, which is 20 years (got %d)", property.Name, schema.MaxTTLSeconds, number)
	case property.Name == schema.OptionDefaultTTL:
		table.DefaultTTLSeconds = number
	case property.Name == schema.OptionGCGrace:
		table.GCGraceSeconds = number
	default:
		putOption(table, property.Name, schema.OptionValue{Text: strconv.Itoa(int(number))})
	}
	return nil
}

func chanceOption(property syntax.Property) (string, error) {
	chance, err := doubleProperty(property)
	switch {
	case err != nil:
		return "", err
	case property.Name == "bloom_filter_fp_chance" && (chance <= minBloomFilterChance || chance > 1):
		return "", cqlerr.Configf("%s must be above %v and at most 1.0 (got %s)", property.Name, minBloomFilterChance, property.Value)
	case chance < 0 || chance > 1:
		return "", cqlerr.Configf("%s must be from 0.0 to 1.0 (got %s)", property.Name, property.Value)
	}
	return formatDouble(chance), nil
}

func formatDouble(number float64) string { return types.Double.Format(types.EncodeDouble(number)) }

func textOption(property syntax.Property) (string, error) {
	text, err := textProperty(property)
	if err != nil {
		return "", err
	}
	switch property.Name {
	case "speculative_retry", "additional_write_policy":
		if policy, ok := retryPolicy(text); ok {
			return policy, nil
		}
		return "", cqlerr.Configf("Invalid value '%s' for %s: write, for example, '99p', '50ms', 'MIN(99p,50ms)', 'ALWAYS' or 'NEVER'",
			text, property.Name)
	case "read_repair":
		text = strings.ToUpper(text)
		return text, oneOf("BLOCKING", "NONE")(property.Name, text)
	case "memtable":
		return text, oneOf("default", "skiplist", "trie")(property.Name, text)
	}
	return text, nil
}

var (
	retryThreshold = regexp.MustCompile(`^([0-9.]+)(P|PERCENTILE|MS)$`)
	retryHybrid    = regexp.MustCompile(`^(MIN|MAX)\(\s*([^,\s]+)\s*,\s*([^,\s]+)\s*\)$`)
)

func retryPolicy(text string) (policy string, ok bool) {
	text = strings.ToUpper(text)
	switch text {
	case "ALWAYS":
		return text, true
	case "NEVER", "NONE":
		return "NEVER", true
	}
	hybrid := retryHybrid.FindStringSubmatch(text)
	if hybrid == nil {
		policy = thresholdPolicy(text)
		return policy, policy != ""
	}
	percentile, fixed := thresholdPolicy(hybrid[2]), thresholdPolicy(hybrid[3])
	if strings.HasSuffix(fixed, "p") {
		percentile, fixed = fixed, percentile
	}
	return hybrid[1] + "(" + percentile + "," + fixed + ")", strings.HasSuffix(percentile, "p") && strings.HasSuffix(fixed, "ms")
}

// thresholdPolicy returns a percentile or a time as Cassandra shows it, or else "".
func thresholdPolicy(text string) string {
	match := retryThreshold.FindStringSubmatch(text)
	if match == nil {
		return ""
	}
	number, ok := parseFinite(match[1])
	switch {
	case ok && match[2] == "MS" && number < 1<<31:
		return strconv.Itoa(int(number)) + "ms"
	case ok && match[2] != "MS" && number > 0 && number < 100:
		return strconv.FormatFloat(number, 'f', -1, 64) + "p"
	}
	return ""
}

func mapOption(property syntax.Property) (map[string]string, error) {
	typed, err := mapProperty(property)
	if err != nil {
		return nil, err
	}
	switch property.Name {
	case "caching":
		return cachingOption(typed)
	case "compaction":
		return compactionOption(typed)
	case "compression":
		return compressionOption(typed)
	}
	return nil, nil // Cassandra accepts extensions, so that DESCRIBE's output runs, and keeps none.
}

func cachingOption(typed map[string]string) (map[string]string, error) {
	caching := map[string]string{"keys": "NONE", "rows_per_partition": "NONE"}
	for _, name := range slices.Sorted(maps.Keys(typed)) {
		if caching[name] == "" {
			return nil, cqlerr.Configf("Invalid caching sub-option '%s': there are 'keys' and 'rows_per_partition'", name)
		}
		value := strings.ToUpper(typed[name])
		if rows, err := strconv.ParseUint(value, 10, 31); err == nil && name == "rows_per_partition" {
			if value = strconv.Itoa(int(rows)); rows == 0 {
				value = "NONE"
			}
		} else if err := oneOf("ALL", "NONE")(name, value); err != nil {
			return nil, err
		}
		caching[name] = value
	}
	return caching, nil
}
