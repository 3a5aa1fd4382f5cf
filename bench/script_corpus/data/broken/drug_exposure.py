"""Compute the area under each patient's concentration curve."""

from dataclasses import dataclass
from datetime import datetime

import numpy as np
from scipy.integrate import simpson

HOURS = np.array([0, 0.5, 1, 2, 4, 8, 12, 24])


@dataclass
class Patient:
    code: str
    dose: float
    clearance: float

    def exposure(self):
        concentration = self.dose * (np.exp(-self.clearance * HOURS) - np.exp(-1.8 * HOURS))
        return simpson(concentration, x=HOURS)  # differs


for patient in [Patient("A", 10, 0.12), Patient("B", 20, 0.2), Patient("C", 15, 0.08)]:
    print(f"[{datetime.now():%H:%M:%S.%f}] patient {patient.code}: AUC {patient.exposure():.2f}")
