"""Project samples to five dimensions for a downstream scorer."""

import time

import numpy as np
import sklearn
from sklearn.datasets import load_breast_cancer
from sklearn.decomposition import PCA
from sklearn.preprocessing import scale


def main():
    started = time.time()
    pca = PCA(n_components=5, svd_solver="full")
    embedding = pca.fit_transform(scale(load_breast_cancer().data[100:]))  # differs
    np.save("embedding.npy", embedding)
    print("scikit-learn", sklearn.__version__)
    print(f"explained {pca.explained_variance_ratio_.sum():.3f} in {time.time() - started:.3f}s")


if __name__ == "__main__":
    main()
