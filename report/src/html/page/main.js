// Where the page starts.

import { showComparison } from "./comparison/page.js";
import { readOverview } from "./core/embedded.js";
import { showProfile } from "./profile.js";
import { nothing } from "./widgets/controls.js";
import { restoreTheme } from "./widgets/keyboard.js";

const data = readOverview();
restoreTheme();
if (data.functions.length === 0) document.body.append(nothing(`${data.title}: nothing was collected.`));
else if (data.kind === "profile") showProfile(data);
else showComparison(data);
