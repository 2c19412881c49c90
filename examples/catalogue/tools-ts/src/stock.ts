import type { Depot, Reservation } from "./types.js";

const held = new Map<string, number>();

/**
 * Count the items that are held in a depot.
 * @param sku - The item's code.
 * @read
 */
export function heldStock(sku: string, depot: Depot): number {
  return held.get(`${depot}/${sku}`) ?? 0;
}

/**
 * Hold stock for an order.
 * @write
 * @undo releaseStock
 */
export function reserveStock({ sku, depot, quantity }: Reservation): void {
  held.set(`${depot}/${sku}`, heldStock(sku, depot) + quantity);
}

/** Let go of stock that was held. @write */
export const releaseStock = ({ sku, depot, quantity }: Reservation): void => {
  held.set(`${depot}/${sku}`, heldStock(sku, depot) - quantity);
};
