package cli

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/berth/berth/internal/resources"
	"github.com/berth/berth/internal/status/api"
)

const none = "-"

// formatAmount rounds bytes for the eye; -o json has them exactly.
func formatAmount(resource string, amount float64) string {
	name, _ := resources.SplitModel(v1.ResourceName(resource))
	if name != v1.ResourceMemory && name != v1.ResourceEphemeralStorage && !strings.HasPrefix(resource, v1.ResourceHugePagesPrefix) {
		return strconv.FormatFloat(amount, 'f', -1, 64)
	}
	units := []string{"", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"}
	for amount >= 1024 && len(units) > 1 {
		amount, units = amount/1024, units[1:]
	}
	return strconv.FormatFloat(math.Round(amount*10)/10, 'f', -1, 64) + units[0]
}

func formatAmounts(amounts api.Amounts) string {
	var parts []string
	for _, resource := range slices.Sorted(maps.Keys(amounts)) {
		parts = append(parts, resource+"="+formatAmount(resource, amounts[resource]))
	}
	return strings.Join(parts, " ")
}

func formatAmountOf(amounts api.Amounts, resource string) string {
	amount, set := amounts[resource]
	if !set {
		return none
	}
	return formatAmount(resource, amount)
}

func count[N int | uint64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
