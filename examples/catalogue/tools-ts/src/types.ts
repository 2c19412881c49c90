export enum Depot {
  North = "north",
  South = "south",
}

export interface Reservation {
  sku: string;
  depot: Depot;
  /**
   * How many to hold.
   * @integer
   * @minimum 1
   */
  quantity: number;
}
