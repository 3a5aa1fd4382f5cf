"""Filter a noisy chirp and save its spectrogram."""

import time

import numpy as np
from scipy import signal

RATE = 8000

t0 = time.time()
t = np.arange(40 * RATE) / RATE
audio = signal.chirp(t, f0=100, t1=t[-1], f1=1500) + np.random.RandomState(2).normal(0, 0.2, t.size)
filtered = signal.sosfiltfilt(signal.butter(4, 2000, fs=RATE, output="sos"), audio)
frequencies, times, power = signal.spectrogram(filtered, fs=RATE, nperseg=512)
ridge = frequencies[power.argmax(axis=0)]

np.save("power.npy", power)
np.savez_compressed("axes.npz", frequencies=frequencies, times=times)
np.savetxt("ridge.txt", ridge, fmt="%.2f", header=f"made {time.ctime()}")
print(filtered)
print(f"{power.shape} bins, peak moves from {ridge[0]} to {ridge[-1]} Hz")
print(f"--- {time.time() - t0} seconds ---")
