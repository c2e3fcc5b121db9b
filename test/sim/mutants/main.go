// Command mutants plants known faults in the engine, one at a time, and reports
// those that the simulation does not find within the seeds that CI runs. Run it
// from the module's root, with the names of some mutants or with none for all.
//
// It builds the simulation once, from an overlay in which every fault is behind
// a switch, and runs that with one switch on.
package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(names []string) error {
	chosen, err := choose(names)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "mutants")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	simulation, err := build(dir, chosen)
	if err != nil {
		return err
	}
	// A simulation that fails anyway would seem to find every mutant.
	if finding, err := simulate(simulation, ""); err != nil || finding != "" {
		return errors.Join(fmt.Errorf("the simulation fails with no mutant: %s", finding), err)
	}
	var errs []error
	for _, m := range chosen {
		switch finding, err := simulate(simulation, m.name); {
		case err != nil:
			errs = append(errs, fmt.Errorf("mutant %s could not be judged: %w", m.name, err))
		case finding == "":
			errs = append(errs, fmt.Errorf("mutant %s survives", m.name))
			fmt.Printf("%-28s SURVIVES\n", m.name)
		default:
			fmt.Printf("%-28s %.130s\n", m.name, finding)
		}
	}
	return errors.Join(errs...)
}

func choose(names []string) ([]mutant, error) {
	if len(names) == 0 {
		return mutants, nil
	}
	var chosen []mutant
	for _, name := range names {
		i := slices.IndexFunc(mutants, func(m mutant) bool { return m.name == name })
		if i < 0 {
			return nil, fmt.Errorf("there is no mutant %q", name)
		}
		chosen = append(chosen, mutants[i])
	}
	return chosen, nil
}

// build returns the path of the simulation's test binary.
func build(dir string, chosen []mutant) (string, error) {
	original, err := readSources()
	if err != nil {
		return "", err
	}
	changed, err := original.with(chosen)
	if err != nil {
		return "", err
	}
	overlay, err := changed.writeOverlay(dir)
	if err != nil {
		return "", err
	}
	binary := filepath.Join(dir, "sim.test")
	if output, err := exec.Command("go", "test", "-c", "-o", binary, "-overlay", overlay, "-vet=off", "./test/sim").CombinedOutput(); err != nil {
		return "", fmt.Errorf("the mutants do not compile: %w\n%s", err, output)
	}
	return binary, nil
}

var failedSeed = regexp.MustCompile(`seed \d+: .*`)

// simulate runs the seeds until one fails, and returns what broke, or nothing.
func simulate(binary, mutant string) (finding string, err error) {
	cmd := exec.Command(binary, "-test.run=^TestSeeds$", "-sim.failures=1", "-sim.brief")
	cmd.Env = append(os.Environ(), switchVariable+"="+mutant)
	output, err := cmd.CombinedOutput()
	if found := failedSeed.Find(output); found != nil || err == nil {
		return string(found), nil
	}
	return "", fmt.Errorf("%w\n%s", err, output)
}
