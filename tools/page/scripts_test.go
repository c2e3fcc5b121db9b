package page

// mapShares gives the percentage of the map's paint, to the nearest five, that
// has each colour of room.
const mapShares = `(() => {
	const canvas = document.querySelector("#node-map");
	const {data} = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
	const counts = new Map();
	for (const pixel of new Uint32Array(data.buffer)) counts.set(pixel, (counts.get(pixel) ?? 0) + 1);
	const parts = ["used", "held", "reserved", "free", "unavailable"].map(name => {
		const [r, g, b] = getComputedStyle(canvas).getPropertyValue("--" + name).match(/\w\w/g);
		return [name, counts.get(parseInt("ff" + b + g + r, 16)) ?? 0];
	});
	const total = parts.reduce((sum, [, count]) => sum + count, 0);
	return parts.map(([name, count]) => name + " " + 5 * Math.round(20 * count / total) + "%").join(", ");
})()`

// layoutFaults lists text that is cut off or beyond the screen, controls that
// share a name but not a purpose, and wrong plurals.
const layoutFaults = `(() => {
	const faults = [];
	const root = document.querySelector("dialog[open]") ?? document.body;
	const width = document.documentElement.clientWidth;
	const texts = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
	for (let text; text = texts.nextNode();) {
		if (!text.data.trim() || !text.parentElement.checkVisibility() || text.parentElement.closest("select")) continue;
		const range = document.createRange();
		range.selectNode(text);
		const box = text.parentElement.closest("td, th, article, .room, .panel, .sheet, body").getBoundingClientRect();
		const {left, right} = range.getBoundingClientRect();
		if (left < box.left - 1 || right > Math.min(width, box.right) + 1) faults.push("does not fit: " + text.data);
	}
	const purposes = new Map();
	for (const control of root.querySelectorAll("a, button, input, select, summary")) {
		if (!control.checkVisibility()) continue;
		const name = control.ariaLabel ?? control.innerText, purpose = control.href ?? control;
		if (!name || (purposes.get(name) ?? purpose) !== purpose) faults.push("no name of its own: " + control.outerHTML);
		purposes.set(name, purpose);
	}
	faults.push(...root.innerText.match(/(?<![\d,.\w-])1[ \u00a0](pods|nodes|queues|workloads|applications)\b|undefined|NaN/g) ?? []);
	return faults.slice(0, 10).join("\n");
})()`

// medianDrawing times the script and the layout of a drawing, in milliseconds.
const medianDrawing = `Array.from({length: 15}, () => {
	const start = performance.now();
	dispatchEvent(new Event("hashchange"));
	document.body.offsetHeight;
	return performance.now() - start;
}).sort((a, b) => a - b)[7]`
