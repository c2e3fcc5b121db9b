package workload

import (
	"fmt"
	"testing"

	"github.com/berth/berth/internal/core/ledger"
)

// Advice offers models that have no usable node yet.
func TestManyGroupsMayAllChooseAModelWithoutNodes(t *testing.T) {
	var offers []ledger.Offer
	for i := range mostChoices {
		offers = append(offers, ledger.Offer{Model: fmt.Sprint("m", i)})
	}
	choices := Choices([]Option{{Offers: offers}, {Offers: offers[:2]}})
	if got := choices[1].Key() + "| " + choices[2].Key(); got != "m1@0 m1@0 | m2@0 m0@0 " {
		t.Errorf("the second and third choices are %q", got)
	}
}
