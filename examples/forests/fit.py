"""Fits a small forest that approves loans, on made-up applicants, and writes it to model.onnx."""

from pathlib import Path

import numpy as np
from skl2onnx import to_onnx
from sklearn.ensemble import RandomForestClassifier

random = np.random.RandomState(0)
age, income, debt = random.randint([18, 300, 0], [80, 3000, 1500], (2000, 3)).T
approved = (income - debt + random.normal(0, 150, 2000) > 900).astype(int)
rows = np.column_stack([age, income, debt]).astype(np.float32)

forest = RandomForestClassifier(n_estimators=25, max_depth=5, random_state=0).fit(rows, approved)
Path("model.onnx").write_bytes(to_onnx(forest, rows[:1]).SerializeToString())
